// A time namespace shifts the monotonic clock. A ring and its collector must have the same shift.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK_OFFSETS_PATH "/proc/self/timens_offsets"

// From the text of that file, which is empty if the kernel has no such namespaces.
static inline uint64_t clock_offset_ns(const char *text) {
    char *rest = strchr(text, ' ');
    if (!rest)
        return 0;
    const uint64_t seconds = (uint64_t)strtol(rest, &rest, 10);
    return seconds * 1000000000 + strtoul(rest, nullptr, 10);
}
