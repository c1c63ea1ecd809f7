// A trace as a page of text for people, or as JSON for scripts.
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <stdio.h>

constexpr uint64_t NOT_GIVEN = UINT64_MAX;

struct report_options {
    const char *path;
    bool json, all;           // `all` lifts the limits on the length of lists.
    uint64_t loop, iteration; // Or NOT_GIVEN.
};

// What a check of the trace needs to know.
struct report_outcome {
    bool has_loops;
    uint64_t longest_stall_ns, stall_threshold_ns;
};

// Prints nothing if it fails.
int print_report(const struct report_options *options, FILE *out, struct report_outcome *outcome,
                 struct error *err);
