// What a report is about: the chosen loops, their stalls and their culprits.
#pragma once

#include "viewer/stalls.h"
#include "viewer/totals.h"

struct findings {
    struct trace *trace;
    int64_t scope;                               // One loop's id, or ALL_LOOPS.
    GPtrArray *loops;                            // const struct loop *, in the trace's order.
    GArray *stalls;                              // struct stall: those after start-up.
    GArray *groups;                              // struct culprit_group
    const struct stall *worst, *longest_startup; // NULL if there is none.
    GArray *startups;
    uint64_t blocked_ns, iterations, busy_ns, waiting_ns, processes, stalled_loops;
    bool ongoing;
    bool all; // Lists are not to be cut short.
};

void findings_gather(struct findings *findings, struct trace *trace, int64_t scope);
void findings_free(struct findings *findings);

static inline const struct loop *findings_loop(const struct findings *findings, guint index) {
    return g_ptr_array_index(findings->loops, index);
}

static inline guint findings_limit(const struct findings *findings, guint limit) {
    return findings->all ? G_MAXUINT : limit;
}

// A condition on the column `loop` that keeps the loops of the scope bound to ?1.
#define IN_SCOPE " (?1 = 0 OR loop = ?1) "
