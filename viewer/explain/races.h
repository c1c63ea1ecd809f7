// Finds where the clock, and no rule, decided between a timer and an immediate that were queued in
// the same phase. It follows one such pair at a time.
#pragma once

#include "viewer/explain/step.h"

struct contest {
    uint64_t timer_id, immediate_id; // 0 for none.
    uint64_t delay_ms;
    uint64_t set_ns, noting_when_set_ns;
    enum phase queued_in;
    bool looked, immediate_ran;
    uint64_t looked_ns, noting_when_looked_ns; // When the loop first looked for due timers.
};

struct races {
    struct contest forming, running;
    uint64_t count;
    uint64_t first_winner_id, first_loser_id;
};

// `noting_ns` is what the notes had cost by then.
void races_queued(struct races *races, const struct task *task, uint64_t now_ns,
                  uint64_t noting_ns);
void races_phase_ended(struct races *races, enum phase phase);
void races_timers_checked(struct races *races, uint64_t now_ns, uint64_t noting_ns);
// Gives the step its race, if this decides one.
void races_task_begins(struct races *races, struct step *step, uint64_t noting_ns);
void races_cancelled(struct races *races, const struct task *task);
void races_forget(struct races *races);
