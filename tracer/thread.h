// What the shim keeps for each thread that runs a loop. The child of a fork finds it all zeroed.
#pragma once

#include "schemas/ring.h"
#include "tracer/clock.h"
#include "tracer/libuv/run.h"

struct thread;

// Sees every event of a thread, just before it takes effect on ring->state.
typedef void (*event_tap)(struct thread *thread, const struct event *event, uint64_t ticks);

// What the thread knows of its ring's blocks.
struct ring_cursor {
    struct ring_block *block;
    uint32_t used_words;
    uint32_t quick_words; // A short event may be written without ado below this; 0 with a tap.
    uint64_t sequence, oldest_sequence;
    uint64_t events_before;
    uint32_t prefix_words; // Of `used_words`, those that are not an event's last.
    uint32_t blocks_in_cycle, blocks_mapped;
};

// Node's queues, as far as they are traced.
struct drains {
    struct node_shared *shared; // NULL until the preamble has run.
    uint32_t tick_depth;        // The depth inside the open nextTick drain; 0 if none is open.
    uint32_t call_depth;        // Calls from C++ into JavaScript that are under way in start-up.
    const void *microtasks;     // The queue that is being drained.
};

// The JavaScript callbacks inside the loop's present one. See tracer/node/crowd.h.
struct crowd {
    uint64_t count, start_ticks, batch_start_ticks, longest_batch_ticks;
};

// See tracer/requests/http_parser.c.
struct requests {
    struct request_line line;       // Of the message last parsed.
    struct request_line *set_aside; // A table of those that another came between; may be NULL.
};

struct thread {
    struct ring_header *ring; // NULL if the thread is not traced.
    struct ring_cursor cursor;
    bool leaving;        // The innermost span has ended, and the next event will say so.
    bool stamp_is_fresh; // Nothing that takes time has run since the latest event.
    uint32_t sites_published, collector_epoch;
    struct clock clock;
    struct run run;
    struct drains drains;
    struct crowd crowd;
    struct requests requests;

    struct v8_isolate *isolate; // NULL outside Node.
    const uintptr_t *exit_fp;   // The isolate's; see tracer/node/exit_frame.h.
    event_tap tap;              // Set it in an extension's thread_started.
    bool thorough;              // Likewise: look at what keeps the loop alive before every sleep.

    struct startup {
        const struct uv_loop *home; // Node's own loop; any other counts as nested.
        struct v8_handle *check;    // The preamble's function that updates the entry's progress.
        uint64_t loading_ticks;     // When the loop last did what loading a module calls for.
    } startup;
    struct alive_watch {
        uint64_t seen_ticks, allowed_ticks;
        uint32_t handles, requests;
    } alive;
    struct outermost_loops {
        uint64_t cpu_read_ticks, cpu_us;
        uint32_t count;
        const struct uv_loop *loops[RING_MAX_LOOPS];
        struct loop_state states[RING_MAX_LOOPS]; // Of those that are not the present one.
    } outermost;
    uint32_t ring_number;
    bool refused; // It has had its one try at a ring.
};

// Never NULL, but its ring may be.
[[gnu::visibility("hidden")]] extern thread_local struct thread *this_thread;

// NULL if this thread is not traced. Safe in a signal handler.
static inline struct thread *thread_current() {
    return this_thread->ring ? this_thread : nullptr;
}

// Gives this thread a ring unless it has one. NULL if it cannot be traced. Keeps errno.
struct thread *thread_start(enum role role);

// Stamps and writes an event that opens and closes no span, such as a NOTE.
void thread_emit(struct thread *thread, const struct event *event);

// Tells the reader that a feature is off for this thread, and why. Copies both.
void thread_degrade(struct thread *thread, const char *feature, const char *reason);

// The same for every thread that starts from now on. Keeps the pointers. Call under patch_lock().
void process_degrade(const char *feature, const char *reason);

// Whether $UVTRACE_WITHOUT leaves a feature on.
bool feature_wanted(enum feature feature);

// Whether a collector held the rings folder when this process last looked.
bool collector_listens();

// The rings folder, whose owner and mode have been checked.
const char *rings_folder();

// Whether this thread was traced until a fork, and has not tried for a new ring since.
bool thread_was_forked();
