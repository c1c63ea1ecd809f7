// Stack samples as functions ranked within each phase and queue.
#pragma once

#include "viewer/report/findings.h"

// Time in the runtime counts as the own time of the user's function that called it.
struct profile_entry {
    struct source_frame frame; // With its most sampled line.
    uint64_t self_ns, total_ns;
    const char *native_call; // That holds half of self_ns, or NULL.
};

struct profile_place {
    enum phase phase;
    enum queue queue;
    uint64_t sampled_ns;
    GArray *entries; // struct profile_entry, by self_ns.
};

GArray *profile_gather(const struct findings *findings); // struct profile_place, by sampled_ns.
