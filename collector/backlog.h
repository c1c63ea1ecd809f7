// The jobs that the store's thread has taken and not yet committed, and what becomes of them when
// the trace cannot be written.
#pragma once

#include "collector/store_job.h"

struct backlog {
    struct trace_writer *writer;
    GQueue jobs;
    size_t bytes;
    uint64_t dropped_chunks; // Not yet counted in the trace.
    bool dropped_summaries, skipped_for_disk;
    bool failing;
    struct error failure;
};

void backlog_add(struct backlog *backlog, struct store_job *job);
// Commits all that it can, and keeps a bounded number of summaries for the next call.
void backlog_commit(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);
