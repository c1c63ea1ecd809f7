#include "collector/rollups.h"

#include <glib.h>

// One busy span fills no more of a scale than its last slots; the coarser scales show the rest.
enum { MAX_SLOTS_AT_ONCE = 1200 };

static void share_fresh(struct rollups *rollups) {
    const struct slot *fresh = &rollups->fresh;
    for (struct slot *slot = rollups->slots; slot < rollups->slots + ROLLUP_SCALE_COUNT; slot++) {
        slot->busy_ns += fresh->busy_ns;
        slot->iterations += fresh->iterations;
        slot->max_iteration_ns = MAX(slot->max_iteration_ns, fresh->max_iteration_ns);
        slot->lost_events += fresh->lost_events;
    }
    rollups->fresh = (struct slot){};
}

static void store_slot(struct rollups *rollups, int level, struct store_job *job) {
    struct slot *slot = &rollups->slots[level];
    if (!slot->busy_ns && !slot->iterations && !slot->lost_events)
        return;
    JOB_SQL(job,
            "INSERT INTO rollups VALUES (?, ?, ?, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET"
            " busy_ns = busy_ns + ?4, iterations = iterations + ?5,"
            " max_iteration_ns = max(max_iteration_ns, ?6), lost_events = lost_events + ?7",
            SQL_INT(rollups->loop), SQL_INT(rollup_scale_ns(level)), SQL_INT(slot->start_ns),
            SQL_INT(slot->busy_ns), SQL_INT(slot->iterations), SQL_INT(slot->max_iteration_ns),
            SQL_INT(slot->lost_events));
    *slot = (struct slot){.start_ns = slot->start_ns};
}

static int64_t slot_start_ns(int64_t time_ns, int64_t scale_ns) {
    return time_ns - (time_ns % scale_ns + scale_ns) % scale_ns;
}

static void pass_level(struct rollups *rollups, int level, int64_t from_ns, int64_t to_ns,
                       bool busy, struct store_job *job) {
    const int64_t scale_ns = rollup_scale_ns(level);
    struct slot *slot = &rollups->slots[level];
    int64_t at_ns = busy ? MAX(from_ns, to_ns - MAX_SLOTS_AT_ONCE * scale_ns) : to_ns;
    for (;;) {
        const int64_t start_ns = slot_start_ns(at_ns, scale_ns);
        if (start_ns != slot->start_ns)
            store_slot(rollups, level, job);
        slot->start_ns = start_ns;
        slot->busy_ns += (uint64_t)(MIN(to_ns, start_ns + scale_ns) - at_ns);
        at_ns = start_ns + scale_ns;
        if (at_ns > to_ns)
            return;
    }
}

void rollups_pass(struct rollups *rollups, int64_t from_ns, int64_t to_ns, bool busy,
                  struct store_job *job) {
    share_fresh(rollups);
    for (int level = 0; level < ROLLUP_SCALE_COUNT; level++)
        pass_level(rollups, level, from_ns, to_ns, busy, job);
}

void rollups_store(struct rollups *rollups, struct store_job *job) {
    share_fresh(rollups);
    for (int level = 0; level < ROLLUP_SCALE_COUNT; level++)
        store_slot(rollups, level, job);
}
