// Makes a trace from what another tracer recorded. On failure, nothing at `output` has changed.
#pragma once

#include "common/error.h"
#include "common/progress.h"

#include <stddef.h>

struct import_options {
    const char *output;
    uint64_t stall_threshold_ns;
    uint64_t max_bytes;        // 0 for no cap but the disk.
    struct progress *progress; // May be NULL.
};

// A folder is read as CTF, and anything else as a Chrome trace. "-" is the standard input.
int import_trace(const char *input, const struct import_options *options, struct error *err);
