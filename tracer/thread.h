// What the shim keeps for each thread that runs a loop.
#pragma once

#include "schemas/ring.h"

struct thread;

// Sees every event of a thread, just before it takes effect on ring->state.
typedef void (*event_tap)(struct thread *thread, const struct event *event, uint64_t ticks);

struct thread {
    struct ring_header *ring;
    struct v8_isolate *isolate; // NULL outside Node.
    event_tap tap;              // Set it in an extension's thread_started.
};

// NULL if this thread is not traced. Safe in a signal handler.
struct thread *thread_current(void);

// Stamps and writes an event that opens and closes no span, such as a NOTE.
void thread_emit(struct thread *thread, const struct event *event);

// Tells the reader that a feature is off for this thread, and why. Copies both.
void thread_degrade(struct thread *thread, const char *feature, const char *reason);

// Whether $UVTRACE_WITHOUT leaves a feature on.
bool feature_wanted(enum feature feature);

// Whether a collector held the rings folder when this process last looked.
bool collector_listens(void);

// The rings folder, whose owner and mode have been checked.
const char *rings_folder(void);
