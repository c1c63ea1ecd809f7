// The poll phase, and its split into waiting and dispatching.
#include "tracer/libuv/poll.h"

#include "tracer/code.h"
#include "tracer/extension.h"
#include "tracer/interpose.h"
#include "tracer/libuv/alive.h"
#include "tracer/libuv/position.h"
#include "tracer/node/startup.h"
#include "tracer/patch.h"

#include <errno.h>
#include <sys/epoll.h>

enum { EVENTS_PER_WAIT = 1024 }; // A wait that finds this many is repeated within its poll.

static int (*real_epoll_wait)(int, struct epoll_event *, int, int);
static int (*real_epoll_pwait)(int, struct epoll_event *, int, int, const sigset_t *);
// The same two, under names that the host cannot take over.
static int own_epoll_wait(int, struct epoll_event *, int, int);
static int own_epoll_pwait(int, struct epoll_event *, int, int, const sigset_t *);

EMIT_INLINE enum wait_reason reason_for(const struct thread *thread, int timeout_ms) {
    const struct uv_loop *loop = thread->run.loop;
    if (timeout_ms != 0)
        return timeout_ms < 0 ? WAIT_NO_TIMER : WAIT_TIMER;
    if (thread->run.mode == RUN_NOWAIT)
        return WAIT_NOWAIT;
    if (loop->stop_flag)
        return WAIT_STOPPED;
    if (!queue_is_empty(&loop->idle_handles)) // Node's only idle handle is there for immediates.
        return loop == thread->startup.home ? WAIT_IMMEDIATES : WAIT_IDLE;
    if (!queue_is_empty(&loop->pending))
        return WAIT_PENDING;
    if (loop->closing_handles)
        return WAIT_CLOSING;
    if (!loop->active_handles && !loop->active_requests)
        return WAIT_NOT_ALIVE;
    const char *nearest = loop->nearest_timer;
    if (nearest) {
        const struct uv_handle *timer = (const void *)(nearest - offsetof(struct uv_handle, timer));
        if (timer->timer.timeout_ms <= loop->time_ms)
            return WAIT_TIMER;
    }
    return thread->run.mode == RUN_ONCE ? WAIT_RAN_ONCE : WAIT_UNKNOWN;
}

static void tell_collector_changed(struct thread *thread) {
    const int host_errno = errno;
    thread->collector_epoch =
        atomic_load_explicit(&thread->ring->collector_epoch, memory_order_acquire);
    CALL_EXTENSIONS(collector_changed, thread);
    errno = host_errno;
}

static void tell_sleeping(struct thread *thread) {
    const int host_errno = errno;
    CALL_EXTENSIONS(sleeping, thread);
    errno = host_errno;
}

EMIT_INLINE void open_wait(struct thread *thread, bool first, int timeout_ms, uint64_t ticks) {
    const uint32_t argument = wait_argument(thread->run.wait_reason, first, timeout_ms);
    if (UNLIKELY(timeout_ms >= WAIT_FOREVER))
        emit_with(thread, EVENT_WAIT, argument, (uint64_t)timeout_ms, ticks);
    else
        emit(thread, EVENT_WAIT, argument, ticks);
    thread->run.wait_is_open = true;
}

// What a poll's first wait is preceded by. Returns that wait's time.
EMIT_INLINE uint64_t begin_poll(struct thread *thread, int timeout_ms) {
    struct run *run = &thread->run;
    if (UNLIKELY(thread->thorough) && timeout_ms)
        tell_sleeping(thread);
    const uint64_t ticks = stamp(thread);
    run->wait_reason = (uint8_t)reason_for(thread, timeout_ms);
    run->in_poll = true;
    if (run->nested)
        return ticks;
    if (run->position >= AT_POLL)
        begin_iteration(thread, AT_POLL, ticks);
    run->position = AT_POLL;
    run->pending_passes = 0;
    if (UNLIKELY(thread->ring->state.starting) && timeout_ms)
        startup_before_sleep(thread, ticks);
    if (UNLIKELY(alive_may_have_changed(thread, timeout_ms, ticks)))
        alive_look(thread, run->loop, ticks);
    return ticks;
}

EMIT_INLINE bool is_between_callbacks(const struct thread *thread) {
    return thread->run.loop && span_depth(thread) == thread->run.depth + thread->run.wait_is_open;
}

EVERY_EVENT static uintptr_t poll_hook(struct uv_loop *loop, intptr_t timeout, intptr_t third,
                                       intptr_t fourth, intptr_t fifth,
                                       const struct library *library) {
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread->run.loop) && (thread->ring || thread_was_forked()))
        run_adopt(loop, library);
    const struct ring_header *ring = thread->ring;
    struct run *run = &thread->run;
    if (UNLIKELY(!ring || run->loop != loop || !is_between_callbacks(thread)))
        return library->poll(loop, timeout, third, fourth, fifth);
    // The wait is opened here, and not at epoll_wait, so that it shares this time stamp.
    open_wait(thread, true, (int)timeout, begin_poll(thread, (int)timeout));
    run->probing = (int)timeout != 0;

    const uintptr_t result = library->poll(loop, timeout, third, fourth, fifth);

    if (UNLIKELY(thread->ring != ring))
        return result;
    if (UNLIKELY(run->wait_is_open)) // It had no descriptor to wait for.
        emit_leave(thread, 0, stamp(thread));
    run->in_poll = run->wait_is_open = false;
    run->pending_was_queued = true;
    return result;
}

// Where poll is inlined, each wait has to tell whether it begins one.
static void infer_wait(struct thread *thread, int timeout_ms) {
    struct run *run = &thread->run;
    const struct uv_loop_internals *internals = run->loop->internals;
    bool first = !run->poll_continues && !(run->probing && timeout_ms);
    if (run->library->version >= LIBUV_VERSION(45, 0)) {
        first = internals->loop_count != run->loop_count;
        run->loop_count = internals->loop_count;
    }
    const uint64_t ticks = first ? begin_poll(thread, timeout_ms) : stamp(thread);
    run->wait_reason = (uint8_t)reason_for(thread, timeout_ms);
    run->probing = first && internals->flags & LOOP_MEASURES_IDLE_TIME;
    open_wait(thread, first, timeout_ms, ticks);
}

static void infer_after_wait(struct run *run, int timeout_ms, int ready) {
    run->probing &= ready <= 0;
    run->poll_continues = ready == EVENTS_PER_WAIT || (ready < 0 && timeout_ms);
    run->in_poll = ready > 0;
    run->pending_was_queued = true;
}

// The thread, if this wait is its loop's.
EMIT_INLINE struct thread *enter_wait(int descriptor, int timeout_ms) {
    struct thread *thread = this_thread;
    if (!thread->ring || !is_between_callbacks(thread) ||
        descriptor != thread->run.loop->backend_fd)
        return nullptr;
    if (UNLIKELY(!thread->run.library->poll))
        infer_wait(thread, timeout_ms);
    else if (UNLIKELY(!thread->run.in_poll))
        return nullptr;
    else if (!thread->run.wait_is_open)
        open_wait(thread, false, timeout_ms, stamp(thread));
    return thread;
}

EMIT_INLINE void leave_wait(struct thread *thread, int timeout_ms, int ready) {
    if (!thread || UNLIKELY(!thread->ring)) // A signal handler may have forked.
        return;
    struct run *run = &thread->run;
    if (UNLIKELY(!run->library->poll)) {
        infer_after_wait(run, timeout_ms, ready);
    } else if (run->probing) {
        // A loop that measures its idle time first looks without sleeping: one wait, in two calls.
        run->probing = false;
        if (ready <= 0 && timeout_ms == 0)
            return;
    }
    run->wait_is_open = false;
    // After the wait, since a collector may come during it, and the very next callback may hang.
    if (UNLIKELY(atomic_load_explicit(&thread->ring->collector_epoch, memory_order_relaxed) !=
                 thread->collector_epoch))
        tell_collector_changed(thread);
    emit_leave(thread, ready > 0 ? (uint64_t)ready : 0, stamp(thread));
    thread->stamp_is_fresh = ready <= 0;
}

[[gnu::constructor]] static void find_epoll_waits() {
    FIND_NEXT(real_epoll_wait, "epoll_wait");
    FIND_NEXT(real_epoll_pwait, "epoll_pwait");
}

EVERY_EVENT static int own_epoll_wait(int descriptor, struct epoll_event *events, int count,
                                      int timeout_ms) {
    FIND_NEXT(real_epoll_wait, "epoll_wait");
    struct thread *thread = enter_wait(descriptor, timeout_ms);
    const int ready = real_epoll_wait(descriptor, events, count, timeout_ms);
    leave_wait(thread, timeout_ms, ready);
    return ready;
}

EVERY_EVENT static int own_epoll_pwait(int descriptor, struct epoll_event *events, int count,
                                       int timeout_ms, const sigset_t *signals) {
    FIND_NEXT(real_epoll_pwait, "epoll_pwait");
    struct thread *thread = enter_wait(descriptor, timeout_ms);
    const int ready = real_epoll_pwait(descriptor, events, count, timeout_ms, signals);
    leave_wait(thread, timeout_ms, ready);
    return ready;
}

[[gnu::alias("own_epoll_wait")]] INTERPOSED int epoll_wait(int, struct epoll_event *, int, int);
[[gnu::alias("own_epoll_pwait")]] INTERPOSED int epoll_pwait(int, struct epoll_event *, int, int,
                                                             const sigset_t *);

struct wait_slots {
    void **wait, **pwait;
};

static bool calls_epoll(const struct module *module, const struct wait_slots *slots,
                        const uint8_t *function) {
    uint8_t *start;
    size_t size;
    if (!module_function_at(module, function, &start, &size) || start != function)
        return false;
    for (const uint8_t *place = start; place + CODE_PATCH_BYTES + 2 <= start + size; place++) {
        void **slot = code_call_slot(module, place);
        if (slot && module_readable_bytes(module, slot) >= sizeof *slot &&
            (uintptr_t)slot % sizeof *slot == 0 &&
            (slot == slots->wait || slot == slots->pwait || *slot == own_epoll_wait ||
             *slot == own_epoll_pwait))
            return true;
    }
    return false;
}

bool poll_hook_calls(struct library *library, const struct module *module,
                     const struct symbol *run) {
    // A slot that is bound lazily does not hold our address yet.
    const struct wait_slots slots = {module_import_slot(module, "epoll_wait"),
                                     module_import_slot(module, "epoll_pwait")};
    uint8_t *start = run->address;
    for (uint8_t *place = start; place + CODE_PATCH_BYTES <= start + run->size; place++) {
        uint8_t *target = code_direct_call_target(place);
        if (!target || target == start)
            continue;
        if (library->poll ? target == (void *)library->poll : calls_epoll(module, &slots, target)) {
            if (patch_call(place, poll_hook, library))
                library->poll = (void *)target;
        }
    }
    return library->poll;
}
