// Records in the order of time, in bounded memory. It keeps the last few seconds, and the whole of
// a busy stretch that reaches into them, thinning that out as it grows.
#pragma once

#include <glib.h>
#include <stdint.h>

// A record starts with its time, a uint64_t of nanoseconds.
struct history {
    GArray *records;
    uint64_t stretch_start_ns, stretch_seen_ns; // The oldest stretch that may yet be asked about.
};

struct history history_new(size_t record_bytes);
void history_free(struct history *history);

// `busy_since_ns` is 0 for a record of a loop that waits.
void history_add(struct history *history, const void *record, uint64_t busy_since_ns);

// The index of the first record at or after a time.
guint history_find(const struct history *history, uint64_t time_ns);
