// Failures carry their own sentence. Functions return -1 or NULL and fill one of these.
#pragma once

struct error {
    char text[1024];
};

// Always returns -1, so that a caller can fail in one statement.
[[gnu::format(printf, 2, 3)]] int error_set(struct error *err, const char *format, ...);
