// What a loop has done since its totals were last stored. Storing adds them to the tables.
#pragma once

#include "collector/store.h"
#include "schemas/fold.h"
#include "schemas/histogram.h"

#include <glib.h>

// Busy time is kept for each phase and queue together.
enum { CELL_COUNT = PHASE_COUNT * QUEUE_COUNT };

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

struct totals {
    uint64_t waiting_ticks, nested_runs, lost_events;
    uint64_t busy_ticks[CELL_COUNT];
    uint64_t counts[CELL_COUNT]; // Callbacks for QUEUE_NONE, and otherwise drains.
    uint64_t jobs[CELL_COUNT];
    struct span_totals gc[GC_KIND_COUNT];
    GHashTable *pool; // By job_argument().
    struct histogram histograms[METRIC_COUNT];
    struct span_totals sites[SITE_COUNT];
};

void totals_add_job(struct totals *totals, const struct event *event);
uint64_t totals_busy_ns(const struct totals *totals);
// Adds all but the columns of `loops` to the job, and sets everything to zero.
void totals_store(struct totals *totals, int64_t loop, struct store_job *job);
void totals_release(struct totals *totals);

// Replaces a loop's rows in `handles` with what an ALIVE event says.
void store_handles(const struct event *event, int64_t loop, int64_t seen_ns, struct store_job *job);
