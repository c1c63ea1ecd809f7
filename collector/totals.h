// What a loop has done since its totals were last stored. Storing adds them to the tables.
#pragma once

#include "collector/store.h"
#include "schemas/fold.h"
#include "schemas/histogram.h"

#include <glib.h>

// Busy time is kept for each phase and queue together.
enum { CELL_COUNT = PHASE_COUNT * QUEUE_COUNT };
enum { POOL_RUNS_KEPT = 64 };

static inline uint32_t cell_of(enum phase phase, enum queue queue) {
    return (uint32_t)phase * QUEUE_COUNT + (uint32_t)queue;
}

struct span_totals {
    uint64_t count, busy_ns, max_ns;
};

static inline void span_totals_add(struct span_totals *totals, uint64_t ns) {
    totals->count++;
    totals->busy_ns += ns;
    totals->max_ns = MAX(totals->max_ns, ns);
}

// A job's time on a pool thread, less what has been counted as time in a full pool.
struct pool_run {
    uint64_t from_ticks, to_ticks;
    uint32_t argument;
};

// That the pool was full is known only once the job that waited is delivered, which is after most
// of the jobs that it waited for.
struct pool_history {
    struct pool_run runs[POOL_RUNS_KEPT];
    uint64_t run_count;
    uint64_t full_from_ticks, full_to_ticks; // The latest stretch of long waits.
};

struct totals {
    uint64_t waiting_ticks, nested_runs, lost_events;
    uint64_t busy_ticks[CELL_COUNT];
    uint64_t counts[CELL_COUNT]; // Callbacks for QUEUE_NONE, and otherwise drains.
    uint64_t jobs[CELL_COUNT];
    struct span_totals gc[GC_KIND_COUNT];
    GHashTable *pool; // By job_argument().
    struct pool_history pool_history;
    struct histogram histograms[METRIC_COUNT];
    struct span_totals sites[SITE_COUNT];
};

void totals_add_job(struct totals *totals, const struct event *event, uint64_t now_ticks,
                    uint64_t threshold_ticks);
uint64_t totals_busy_ns(const struct totals *totals);
// Adds all but the columns of `loops` to the job, and sets everything to zero.
void totals_store(struct totals *totals, int64_t loop, struct store_job *job);
void totals_release(struct totals *totals);

// Replaces a loop's rows in `handles` with what an ALIVE event says.
void store_handles(const struct event *event, int64_t loop, int64_t seen_ns, struct store_job *job);
