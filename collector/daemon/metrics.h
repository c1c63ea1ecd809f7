// Counters since the collector started, in Prometheus's text format. Any thread may call.
#pragma once

#include "collector/stream_live.h"

enum own_metric {
    OWN_THREADS,
    OWN_STORE_FAILING,
    OWN_DROPPED_ALERTS,
    OWN_SKIPPED_HOOKS,
    OWN_COUNT
};

struct metrics;
struct metrics *metrics_open();
void metrics_close(struct metrics *metrics); // Accepts NULL.

// What a loop's series are labelled with: its script, or failing that its program.
const char *service_of(const struct loop_info *loop);

void metrics_add_totals(struct metrics *metrics, const char *service, const struct totals *totals);
void metrics_stall_begins(struct metrics *metrics, const char *service, const struct stall *stall);
void metrics_stall_ends(struct metrics *metrics, const struct stall *stall);
// Once its cause is known; NULL if it never was.
void metrics_count_stall(struct metrics *metrics, const char *service, const char *cause,
                         uint64_t duration_ns);
void metrics_set(struct metrics *metrics, enum own_metric metric, uint64_t value);
void metrics_add(struct metrics *metrics, enum own_metric metric, uint64_t value);

char *metrics_text(struct metrics *metrics); // For g_free.
