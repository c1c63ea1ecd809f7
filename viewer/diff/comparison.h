// What differs between two runs.
#pragma once

#include "viewer/stalls.h"
#include "viewer/totals.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

// The stalls of one function, in whichever phase.
struct suspect {
    const struct stall *worst;
    uint64_t count, total_ns;
    bool matched;
};

struct run {
    struct trace *trace;
    const struct loop *first_loop;
    uint64_t length_ns; // After start-up; never 0.
    GArray *stalls;     // struct stall
    GArray *suspects;   // struct suspect
    uint64_t blocked_ns;
    struct totals totals;
    struct histogram histograms[METRIC_COUNT];
};

enum change { CHANGE_NEW, CHANGE_WORSE, CHANGE_GONE, CHANGE_BETTER, CHANGE_SAME, CHANGE_COUNT };
const char *change_name(enum change change);

struct pairing {
    const struct suspect *sides[SIDE_COUNT]; // NULL in the run that lacks it.
    enum change change;
    bool too_rare; // The run that lacks it is so short that it might have missed it anyway.
    double weight; // The change in its share of the run.
};

struct comparison {
    struct run runs[SIDE_COUNT];
    uint64_t threshold_ns; // The higher of the two.
    GArray *pairings;      // struct pairing: by change, then by weight.
    const char *verdict;   // BETTER, WORSE, MIXED or SAME
};

// Close it whether or not it opens.
int comparison_open(struct comparison *comparison, const char *const paths[SIDE_COUNT],
                    struct error *err);
void comparison_close(struct comparison *comparison);

GArray *find_suspects(struct trace *trace, const GArray *stalls);
GArray *pair_suspects(struct run runs[SIDE_COUNT]); // Sets `sides` only.

static inline double per_second(const struct run *run, uint64_t ns) {
    return (double)ns * 1e9 / (double)run->length_ns;
}

static inline uint64_t queue_ns_after_startup(const struct totals *totals, enum queue queue) {
    return totals->queues[queue].busy_ns - totals->cells[PHASE_STARTUP][queue].busy_ns;
}

static inline enum side latest_side(const struct pairing *pairing) {
    return pairing->sides[AFTER] ? AFTER : BEFORE;
}
