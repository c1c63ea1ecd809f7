// Writes a trace, or a part of it, for other tools. Memory does not grow with the trace.
#pragma once

#include "common/error.h"
#include "common/progress.h"

constexpr uint64_t EXPORT_TO_END = UINT64_MAX;
constexpr uint64_t EXPORT_NO_STALL = UINT64_MAX;

struct export_options {
    const char *path;
    const char *output; // NULL or "-" for the standard output.
    const char *format; // NULL to go by the output's name.
    uint64_t stall;     // An id, or EXPORT_NO_STALL.
    uint64_t loop;      // An id; 0 for all.
    uint64_t from_ns, to_ns;
    struct progress *progress; // May be NULL.
};

// `remark` says what the user might expect in the output but will not find; it may stay empty.
int export_trace(const struct export_options *options, struct error *remark, struct error *err);
