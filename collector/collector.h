// Follows every ring in a folder, from a libuv loop: finds them, drains them, and removes each
// when its thread has ended.
#pragma once

#include "collector/rings_folder.h"
#include "collector/traced_thread.h"

#include <uv.h>

struct collector_options {
    struct store *store; // These two must outlive the collector.
    struct rings_folder *folder;
    bool profile;
    uint32_t features_off;
    bool only_near_stalls;
    GHashTable *resumes; // See struct tracing.
    struct loop_observer observer;
    // As in sampler_options, with the observer's context.
    void (*on_answer)(void *context, const struct stall_question *question);
    void (*on_second)(void *context); // After the totals of each second.
};

struct collector;
struct collector *collector_open(uv_loop_t *loop, const struct collector_options *options,
                                 struct error *err);
// Reads what is left. The collector is freed when the loop next runs. Accepts NULL.
void collector_close(struct collector *collector);

// Looks for rings and notes that may not have been announced yet.
void collector_scan(struct collector *collector);
// The folder has been made anew. Rings from the old one are still followed.
int collector_rewatch(struct collector *collector, struct error *err);
size_t collector_threads_seen(const struct collector *collector);
size_t collector_threads_followed(const struct collector *collector);
// Why the latest program that could not be traced was not; NULL if there was none.
const char *collector_untraced_reason(const struct collector *collector);
