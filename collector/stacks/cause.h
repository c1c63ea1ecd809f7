// Splits a stall by cause. The kernel accounts exactly for the time that a thread ran or was ready
// to; only the rest is shared out by the states that the thread was seen in.
#pragma once

#include "collector/stacks/diagnosis.h"
#include "collector/stacks/history.h"
#include "collector/stacks/task.h"

struct observation {
    uint64_t time_ns, busy_since_ns;
    struct task_times times;
    enum task_state state; // TASK_UNKNOWN if it was not looked at.
    bool collecting;
};

struct schedule {
    struct history readings;
    struct observation latest;
};

struct schedule schedule_new();
void schedule_free(struct schedule *schedule);
void schedule_add(struct schedule *schedule, const struct observation *observation);

// `gc_ns` is the wall time of the stall's pauses.
struct cause_split schedule_split(const struct schedule *schedule, uint64_t start_ns,
                                  uint64_t end_ns, uint64_t gc_ns, uint64_t threshold_ns);
