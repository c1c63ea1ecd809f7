// What a trace has summed up for each loop. These outlast dropped detail, and cost no scan.
#pragma once

#include "viewer/trace.h"

enum { ALL_LOOPS = 0 }; // As a loop's id.

struct work {
    uint64_t busy_ns;
    uint64_t count; // Callbacks for QUEUE_NONE, and drains for the others.
    uint64_t jobs;
};

struct totals {
    struct work cells[PHASE_COUNT][QUEUE_COUNT];
    uint64_t phase_ns[PHASE_COUNT]; // With the drains in that phase.
    struct work queues[QUEUE_COUNT];
    uint64_t busy_ns;
};

void trace_totals(struct trace *trace, int64_t loop, struct totals *totals);
void trace_histogram(struct trace *trace, int64_t loop, enum metric metric,
                     struct histogram *histogram);

// One iteration in sums, from the slow ones or else from detail. False if the trace has neither.
bool trace_iteration(struct trace *trace, int64_t loop, uint64_t number,
                     struct iteration *iteration);

// For queries over slow_iterations that select these columns first.
#define SLOW_ITERATION_COLUMNS "number, start_ns, end_ns, busy_ns, waiting_ns, callbacks, sums"
void row_iteration(const struct row *row, struct iteration *iteration);
