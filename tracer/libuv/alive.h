// What keeps a loop alive. A look walks every handle, so looks are rationed.
#pragma once

#include "tracer/thread.h"

enum { ALIVE_REFRESH_TICKS = 1000000000 >> TICK_SHIFT };

static inline bool alive_may_have_changed(const struct thread *thread, int timeout_ms,
                                          uint64_t ticks) {
    const struct alive_watch *watch = &thread->alive;
    const struct uv_loop *loop = thread->run.loop;
    if (ticks < watch->allowed_ticks)
        return false;
    return ticks - watch->seen_ticks >= ALIVE_REFRESH_TICKS ||
           (timeout_ms && (thread->thorough || watch->handles != loop->active_handles ||
                           watch->requests != loop->active_requests));
}

void alive_look(struct thread *thread, const struct uv_loop *loop, uint64_t ticks);

// Takes back what the latest look found, if nothing keeps the loop alive any more.
void alive_look_after_run(struct thread *thread, const struct uv_loop *loop, uint64_t ticks);
