// Plays one thread of a Chrome trace into the pipeline: a task is an iteration, and the time until
// the next task is its wait.
#pragma once

#include "collector/import/chrome_trace.h"
#include "collector/store.h"
#include "common/progress.h"

struct page_player {
    struct store *store;
    const struct chrome_trace *trace;
    const char *runtime;
    struct progress *progress;
    uint64_t slices_played, slice_count; // Of all threads.
};

int play_page_thread(struct page_player *player, const struct page_thread *thread,
                     struct error *err);
