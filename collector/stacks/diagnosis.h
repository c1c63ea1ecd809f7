// Writes the tables of diagnosis.sql. Each function adds a step to a job, and copies what it needs.
#pragma once

#include "collector/stacks/culprit.h"
#include "collector/store.h"

struct cause_split {
    enum cause cause; // CAUSE_COUNT if unknown, and then there is no split either.
    uint64_t ns[CAUSE_COUNT];
};

// Its frames, stack and texts all belong to one table.
struct diagnosis {
    int64_t stall;
    struct cause_split split;
    struct culprit culprit;
    const char *wait_call, *request, *note;
    size_t samples;
};

// Replaces what was known of the stall.
void job_add_diagnosis(struct store_job *job, struct stack_table *table,
                       const struct diagnosis *diagnosis);

// Times are on the source's clock.
void job_add_samples(struct store_job *job, const struct store *store, struct stack_table *table,
                     int64_t loop, const struct sample *samples, size_t count);
