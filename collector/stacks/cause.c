#include "collector/stacks/cause.h"

enum spent { RUNNING, RUNNABLE, ASLEEP, ASLEEP_IN_GC, STOPPED, SPENT_COUNT };

// Totals so far, which stay true when readings between two of them are dropped.
struct reading {
    uint64_t time_ns;
    uint64_t ns[SPENT_COUNT];
};

struct schedule schedule_new() {
    return (struct schedule){.readings = history_new(sizeof(struct reading))};
}

void schedule_free(struct schedule *schedule) {
    history_free(&schedule->readings);
}

static void credit_state(struct reading *reading, const struct observation *seen, uint64_t ns) {
    if (seen->state == TASK_STOPPED)
        reading->ns[STOPPED] += ns;
    else if (seen->state == TASK_ASLEEP)
        reading->ns[seen->collecting ? ASLEEP_IN_GC : ASLEEP] += ns;
}

void schedule_add(struct schedule *schedule, const struct observation *now) {
    const GArray *readings = schedule->readings.records;
    const struct observation *before = &schedule->latest;
    struct reading reading = {};
    if (readings->len) {
        reading = g_array_index(readings, struct reading, readings->len - 1);
        const uint64_t passed_ns = now->time_ns - before->time_ns;
        // The first look at a stretch stands for all of it so far.
        const bool seen_before =
            now->busy_since_ns == before->busy_since_ns && before->state != TASK_UNKNOWN;
        credit_state(&reading, before, passed_ns / 2);
        credit_state(&reading, now,
                     seen_before ? passed_ns / 2
                                 : MIN(passed_ns, now->time_ns - now->busy_since_ns));
    }
    reading.time_ns = now->time_ns;
    reading.ns[RUNNING] = now->times.running_ns;
    reading.ns[RUNNABLE] = now->times.runnable_ns;
    history_add(&schedule->readings, &reading, now->busy_since_ns);
    schedule->latest = *now;
}

struct totals {
    double covered_ns, ns[SPENT_COUNT];
};

// Of an interval that reaches outside the stall, no more counts than fits the part inside. What was
// seen there comes first. If nothing was, the collector itself found no processor, which says more
// about the stall than the work around it does.
static void add_interval(struct totals *totals, const struct reading *from,
                         const struct reading *to, uint64_t start_ns, uint64_t end_ns) {
    const uint64_t inside_ns = MIN(to->time_ns, end_ns) - MAX(from->time_ns, start_ns);
    double spent_ns[SPENT_COUNT];
    for (int i = 0; i < SPENT_COUNT; i++)
        spent_ns[i] = to->ns[i] > from->ns[i] ? (double)(to->ns[i] - from->ns[i]) : 0;
    const double ready_ns = spent_ns[RUNNING] + spent_ns[RUNNABLE];
    double room_ns = (double)inside_ns;
    for (int i = ASLEEP; i < SPENT_COUNT; i++) {
        spent_ns[i] = MIN(spent_ns[i], room_ns);
        room_ns -= spent_ns[i];
    }
    if (from->time_ns < start_ns && to->time_ns > end_ns) {
        spent_ns[RUNNABLE] = MIN(spent_ns[RUNNABLE], room_ns);
        spent_ns[RUNNING] = MIN(spent_ns[RUNNING], room_ns - spent_ns[RUNNABLE]);
    } else if (inside_ns < to->time_ns - from->time_ns && ready_ns > room_ns) {
        spent_ns[RUNNING] *= room_ns / ready_ns;
        spent_ns[RUNNABLE] *= room_ns / ready_ns;
    }
    totals->covered_ns += (double)inside_ns;
    for (int i = 0; i < SPENT_COUNT; i++)
        totals->ns[i] += spent_ns[i];
}

static struct totals add_up(const struct schedule *schedule, uint64_t start_ns, uint64_t end_ns) {
    const GArray *records = schedule->readings.records;
    const struct reading *readings = (const void *)records->data;
    struct totals totals = {};
    for (guint i = MAX(history_find(&schedule->readings, start_ns), 1);
         i < records->len && readings[i - 1].time_ns < end_ns; i++)
        add_interval(&totals, &readings[i - 1], &readings[i], start_ns, end_ns);
    return totals;
}

// Time that neither the accounts nor the states explain was taken by a hypervisor or a cgroup's
// limit, or is a wait for a processor that has yet to be booked.
static void share_out_rest(struct totals *totals) {
    double *ns = totals->ns;
    const double rest_ns = MAX(totals->covered_ns - ns[RUNNING] - ns[RUNNABLE], 0);
    const double seen_ns = ns[ASLEEP] + ns[ASLEEP_IN_GC] + ns[STOPPED];
    const double explained_ns = MIN(rest_ns, 2 * seen_ns);
    for (int i = ASLEEP; i < SPENT_COUNT && seen_ns > 0; i++)
        ns[i] *= explained_ns / seen_ns;
    ns[RUNNABLE] += rest_ns - explained_ns;
}

// A busy machine stretches every stall. It is the cause only where the thread's own work would not
// have been one, or was a small part of it.
static enum cause choose_cause(const uint64_t *ns, uint64_t stopped_ns, uint64_t threshold_ns) {
    enum { STRETCH_FACTOR = 3 };
    enum cause own = ns[CAUSE_WAIT] > ns[CAUSE_CPU] ? CAUSE_WAIT : CAUSE_CPU;
    own = ns[CAUSE_GC] > ns[own] ? CAUSE_GC : own;
    const uint64_t own_ns = ns[CAUSE_CPU] + ns[CAUSE_WAIT] + ns[CAUSE_GC];
    const bool held_back = stopped_ns > ns[own] ||
                           ns[CAUSE_DESCHEDULED] > STRETCH_FACTOR * own_ns ||
                           (own_ns < threshold_ns && ns[CAUSE_DESCHEDULED] > own_ns);
    return held_back ? CAUSE_DESCHEDULED : own;
}

struct cause_split schedule_split(const struct schedule *schedule, uint64_t start_ns,
                                  uint64_t end_ns, uint64_t gc_ns, uint64_t threshold_ns) {
    struct totals totals =
        end_ns > start_ns ? add_up(schedule, start_ns, end_ns) : (struct totals){};
    if (totals.covered_ns <= 0)
        return (struct cause_split){.cause = CAUSE_COUNT};
    share_out_rest(&totals);
    const double *ns = totals.ns, duration_ns = (double)(end_ns - start_ns);
    const double working_ns = ns[RUNNING] + ns[ASLEEP_IN_GC], held_ns = ns[RUNNABLE] + ns[STOPPED];
    const double scale = duration_ns / (working_ns + ns[ASLEEP] + held_ns);
    // A pause lasts longer on a busy machine, like any other work. While helper threads collect,
    // this one sleeps, and that is still GC.
    const double work_share = working_ns > 0 ? working_ns / (working_ns + held_ns) : 0;
    const double paused_ns = MIN((double)gc_ns * work_share, working_ns * scale);

    struct cause_split split = {};
    split.ns[CAUSE_GC] = (uint64_t)paused_ns;
    split.ns[CAUSE_CPU] = (uint64_t)(working_ns * scale - paused_ns);
    split.ns[CAUSE_WAIT] = (uint64_t)(ns[ASLEEP] * scale);
    split.ns[CAUSE_DESCHEDULED] = (uint64_t)(held_ns * scale);
    split.cause = choose_cause(split.ns, (uint64_t)(ns[STOPPED] * scale), threshold_ns);
    return split;
}
