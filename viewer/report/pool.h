// The thread pool's jobs, summed by what they do.
#pragma once

#include "viewer/report/findings.h"

struct pool_work {
    char *label; // NULL in the sum of all.
    uint64_t jobs, timed, wait_ns, max_wait_ns, run_ns, max_run_ns;
    uint64_t full_run_ns; // While another job had a long wait.
};

struct pool {
    GArray *kinds; // struct pool_work, the longest in all first.
    struct pool_work all;
    uint64_t in_flight;
    bool was_full;
};

void pool_gather(struct pool *pool, const struct findings *findings);
void pool_free(struct pool *pool);
