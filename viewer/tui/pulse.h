// How each loop has fared lately. A trace holds running totals, so this keeps earlier ones to
// subtract; for a file that is not being written, the figures are those of the whole run.
#pragma once

#include "viewer/tui/loop_pane.h"
#include "viewer/tui/model.h"

struct pulse {
    int64_t loop;
    uint64_t elapsed_ns; // That the figures cover; 0 until there are any.
    uint64_t busy_ns, iterations, phase_ns[PHASE_COUNT];
    uint64_t median_ns, p99_ns, max_ns; // Of an iteration's busy time.
    bool has_stall;
    struct stall stall; // The latest after start-up.
};

struct pulses {
    GArray *shown, *next;  // struct pulse. `next` is being read.
    GHashTable *histories; // By loop id.
    uint64_t edition;
    size_t next_loop;
    bool live;
};

// True if there is more to do. `shown` is replaced, never changed.
bool pulses_work(struct pulses *pulses, const struct model *model, uint64_t deadline_ns);
void pulses_clear(struct pulses *pulses);
// Over the same time as the loop's pulse.
void pulses_figures(const struct pulses *pulses, struct trace *trace, const struct loop *loop,
                    struct loop_figures *figures);

static inline bool is_stuck(const struct pulse *pulse) {
    return pulse->has_stall && pulse->stall.ongoing;
}
