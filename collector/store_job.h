// A job, as the store sees it.
#pragma once

#include "collector/store.h"

#include <glib.h>

struct store_job {
    enum job_class class;
    GArray *steps, *values;
    GStringChunk *copies; // Of text and blobs.
    size_t bytes;         // Of memory, which is also more than it takes in the trace.
    bool awaited;         // One of its calls has still to be told of a try.
};

// Fails only if the trace cannot be written. A step that is itself at fault becomes a notice.
int store_job_run(struct store_job *job, struct trace_writer *writer);
void store_job_tried(struct store_job *job);
void store_job_free(struct store_job *job);
