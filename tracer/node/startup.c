#include "tracer/node/startup.h"

#include "tracer/emit.h"
#include "tracer/node/shared.h"
#include "tracer/node/v8_api.h"

// A loop that has done nothing like loading for this long is taken to be at work.
enum { IDLE_LOADER_TICKS = 1000000000 >> TICK_SHIFT };

static v8_isolate *current_isolate() {
    if (v8.isolate_key_exists && !*v8.isolate_key_exists)
        return nullptr;
    return v8.current_isolate && v8.event_loop ? v8.current_isolate() : nullptr;
}

bool startup_role(const void *caller, enum role *role) {
    *role = current_isolate() ? ROLE_WORKER : ROLE_THREAD;
    return *role == ROLE_WORKER || !v8.current_isolate || !v8.event_loop ||
           !module_segment(&v8.module, caller);
}

bool startup_is_home(struct thread *thread, const struct uv_loop *loop) {
    if (!thread->startup.home && thread->ring->state.starting) {
        v8_isolate *isolate = current_isolate();
        thread->startup.home = isolate ? v8.event_loop(isolate) : nullptr;
    }
    return !thread->startup.home || thread->startup.home == loop;
}

static enum entry_progress progress_of(const struct thread *thread) {
    return thread->drains.shared ? thread->drains.shared->entry : ENTRY_LOADED;
}

bool startup_continues(struct thread *thread, uint64_t ticks) {
    thread->startup.loading_ticks = ticks;
    return progress_of(thread) != ENTRY_LOADED;
}

static void end_startup(struct thread *thread, uint64_t ticks) {
    if (thread->drains.shared)
        thread->drains.shared->entry = ENTRY_LOADED;
    emit_event(thread, &(struct event){.kind = EVENT_STARTED}, ticks);
}

void startup_after_callback(struct thread *thread, enum callback_kind kind) {
    const uint64_t ticks = thread->ring->state.ticks;
    if (kind == CALLBACK_FS || kind == CALLBACK_WORK || kind == CALLBACK_ASYNC)
        thread->startup.loading_ticks = ticks;
    if (progress_of(thread) == ENTRY_LOADED || kind == CALLBACK_CONNECTION ||
        ticks - thread->startup.loading_ticks > IDLE_LOADER_TICKS)
        end_startup(thread, stamp(thread));
}

void startup_before_sleep(struct thread *thread, uint64_t ticks) {
    if (progress_of(thread) == ENTRY_READING_FILES && !thread->run.loop->active_requests &&
        thread->ring->role == ROLE_MAIN)
        end_startup(thread, ticks);
}
