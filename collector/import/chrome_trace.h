// What a Chrome trace says about event loops. Its events come in no useful order, so the few that
// matter are gathered here, thread by thread, before any is played.
#pragma once

#include "collector/import/chrome_profile.h"
#include "collector/import/chrome_slices.h"

struct thread_profile {
    struct cpu_profile *samples;
    uint64_t start_ns;
};

struct page_thread {
    int32_t pid, tid;
    enum role role;
    char *name, *url; // May be NULL.
    GArray *slices;   // By start, and the outer one first.
    GArray *profiles; // struct thread_profile, by start.
    uint64_t last_seen_ns;
    bool has_tasks, has_page_work;
};

struct chrome_trace {
    struct page_functions *functions;
    GPtrArray *threads; // After chrome_trace_settle(), those that ran a page or a worker.
    uint64_t start_ns, end_ns;
    uint64_t event_count;
    bool has_v8_events; // Microtask checkpoints are in that category.

    GHashTable *threads_by_id, *pages_by_pid, *profiles_by_id, *types_by_name;
};

struct chrome_trace *chrome_trace_open();
void chrome_trace_close(struct chrome_trace *trace); // Accepts NULL.

void chrome_trace_add(void *trace, const struct chrome_event *event); // A chrome_event_handler.
void chrome_trace_settle(struct chrome_trace *trace);                 // After the last event.
