// What a stream offers beyond stream.h: news of stalls and totals, and a clock that runs on while
// no event comes.
#pragma once

#include "collector/stall.h"
#include "collector/stream.h"
#include "collector/totals.h"

// Where an earlier collector left a loop.
struct stream_resume {
    int64_t loop, next_sequence;
    uint64_t end_ns;
    int64_t stall; // The one that was under way, or 0.
    uint64_t stall_start_ns;
};

// Any function may be NULL. None may call the stream.
struct stream_options {
    bool only_near_stalls; // Stores no other events.
    bool on_our_clock;     // So it cannot tell of more time than the machine has been up.
    bool resumable;        // Spans that are open at the close are left for the next collector.
    struct stream_resume resume; // Events up to its end_ns are skipped.
    void *context;
    // The stall's row has just been submitted to the store.
    void (*on_stall)(void *context, const struct stall *stall, enum stall_stage stage);
    // These are about to be stored, by a job to which more may be added.
    void (*on_totals)(void *context, const struct totals *totals, struct store_job *job);
    // The thread's CPU time now; 0 if unknown.
    uint64_t (*thread_cpu_us)(void *context);
};

// When the stream next needs stream_advance() in order to find a stall on time; 0 for never.
uint64_t stream_due_ns(const struct stream *stream);
// Since when the loop has been unable to look for I/O; 0 while it waits.
uint64_t stream_busy_since_ns(const struct stream *stream);
// Says that the loop is alive, and that all of its events up to `now_ns` have been fed.
void stream_advance(struct stream *stream, uint64_t now_ns);
// Submits what has gathered. Call it about once a second, after stream_advance().
void stream_flush(struct stream *stream, uint64_t now_ns);

void stream_set_jobs_in_flight(struct stream *stream, uint32_t count);
// The thread is gone, although no END event may have said so.
void stream_mark_ended(struct stream *stream);
// For a loop that died at an unknown time: if it was busy, that is a stall however short it seems.
void stream_assume_stuck(struct stream *stream);
