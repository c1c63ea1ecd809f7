// The call of uv_run that a thread is in.
#pragma once

#include "tracer/libuv/layout.h"

struct library;
struct thread;

// The places in an iteration, in order. No hook sees libuv move on: the kind of each callback and
// the poll around it tell where the loop must be, so an empty phase costs nothing.
enum position {
    AT_FIRST_TIMERS,
    AT_PENDING,
    AT_IDLE,
    AT_PREPARE,
    AT_POLL,
    AT_PENDING_AGAIN,
    AT_CHECK,
    AT_CLOSING,
    AT_LAST_TIMERS,
    AT_START, // Of uv_run: before any iteration.
};

struct run {
    struct uv_loop *loop; // NULL outside uv_run.
    const struct library *library;
    const void *frame; // The hook's, by which a uv_run that was left by longjmp is recognised.
    uint32_t depth;    // Of the spans around this loop's callbacks.
    uint8_t mode;
    uint8_t position;       // enum position; followed only in the outermost loop.
    uint8_t timers_at;      // enum position: where timers that follow a poll belong.
    uint8_t pending_passes; // Since poll.
    bool nested;
    bool in_poll;
    bool pending_was_queued; // When the latest callback returned.
    bool probing;            // The open wait is for a poll that first tries without sleeping.
    bool wait_is_open;
    bool poll_continues; // Where poll is inlined: the next wait is part of the same poll.
    uint8_t wait_reason; // enum wait_reason
    uint64_t loop_count; // Where poll is inlined: libuv's own count at the latest wait.
};

int run_hook(struct uv_loop *loop, int mode, intptr_t, intptr_t, intptr_t,
             const struct library *library);

// Follows a loop that the thread is already inside, as the child of a fork is.
void run_adopt(struct uv_loop *loop, const struct library *library);

// Writes the thread's last event.
void run_end_thread(struct thread *thread);
