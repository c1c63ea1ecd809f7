// Redirects calls that other modules make to libc. Those that libc makes itself stay as they are,
// so a printf is seen once, and the write that later flushes it is not.
#pragma once

#include <stddef.h>

struct import_hook {
    const char *name;
    void *hook;
};

// Queues the changes for every module now loaded but the shim; see tracer/patch.h.
void imports_redirect(const struct import_hook *hooks, size_t count);
