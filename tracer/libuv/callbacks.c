// Where every thunk lands: runs one of the program's callbacks inside a span.
#include "tracer/libuv/library.h"
#include "tracer/libuv/pool.h"
#include "tracer/libuv/position.h"
#include "tracer/node/crowd.h"
#include "tracer/node/startup.h"
#include "tracer/sites.h"

enum { MAX_PENDING_PASSES = 8, NS_PER_MS = 1000000, NS_PER_US = 1000 };

// No libuv callback has more arguments, or any that is not an integer or a pointer.
typedef void (*callback)(void *, intptr_t, intptr_t, intptr_t, intptr_t);
void callback_dispatch(void *subject, intptr_t second, intptr_t third, intptr_t fourth,
                       intptr_t fifth, uint32_t site);

// Closing a stream cancels its requests, in the closing phase.
static bool is_cancelled_by_close(enum callback_kind kind, const struct uv_request *request) {
    static_assert(SHUTDOWN_HANDLE == UDP_SEND_HANDLE, "they share a case");
    switch (kind) {
    case CALLBACK_WRITE:
        return request->handles[WRITE_HANDLE]->flags & HANDLE_CLOSED;
    case CALLBACK_CONNECT:
        return request->handles[CONNECT_HANDLE]->flags & HANDLE_CLOSED;
    case CALLBACK_SHUTDOWN:
    case CALLBACK_UDP_SEND:
        return request->handles[SHUTDOWN_HANDLE]->flags & HANDLE_CLOSED;
    default:
        return false;
    }
}

static enum position position_outside_poll(struct run *run, enum callback_kind kind,
                                           const void *subject) {
    if (is_cancelled_by_close(kind, subject))
        return AT_CLOSING;
    if (run->position != AT_POLL && run->position != AT_PENDING_AGAIN)
        return AT_PENDING;
    // Each pass takes the whole queue. After the last that follows poll, the next iteration does.
    if (run->pending_was_queued && queue_is_empty(&run->loop->pending))
        run->pending_passes++;
    const uint32_t passes = run->library->version >= LIBUV_VERSION(44, 2) ? MAX_PENDING_PASSES : 0;
    return run->pending_passes <= passes ? AT_PENDING_AGAIN : AT_PENDING;
}

EMIT_INLINE enum position position_of(struct run *run, enum callback_kind kind,
                                      const void *subject) {
    switch (kind) {
    case CALLBACK_IDLE:
        return AT_IDLE;
    case CALLBACK_PREPARE:
        return AT_PREPARE;
    case CALLBACK_CHECK:
        return AT_CHECK;
    case CALLBACK_CLOSE:
        return AT_CLOSING;
    case CALLBACK_TIMER:
        return run->position == AT_START || run->position == AT_FIRST_TIMERS ? AT_FIRST_TIMERS
                                                                             : run->timers_at;
    default:
        if (LIKELY(run->in_poll && run->library->poll))
            return AT_POLL;
        return run->in_poll && run->position == AT_POLL && !is_cancelled_by_close(kind, subject)
                   ? AT_POLL
                   : position_outside_poll(run, kind, subject);
    }
}

static uint64_t lateness_us(struct uv_handle *timer, uint64_t ticks) {
    // A repeating timer has been started again by now, so its own field holds the next time.
    const uint64_t due_ms = timer->flags & HANDLE_ACTIVE ? timer->due_ms : timer->timer.timeout_ms;
    timer->due_ms = timer->timer.timeout_ms;
    const uint64_t now_us = ticks_to_ns(ticks) / NS_PER_US,
                   due_us = due_ms * (NS_PER_MS / NS_PER_US);
    return now_us > due_us ? now_us - due_us : 0;
}

EMIT_INLINE bool may_be_crowd(enum callback_kind kind) {
    return kind == CALLBACK_TIMER || kind == CALLBACK_CHECK || kind == CALLBACK_ASYNC;
}

EMIT_INLINE void enter(struct thread *thread, uint32_t site, enum callback_kind kind, void *subject,
                       bool from_loop) {
    const uint64_t ticks = stamp(thread);
    uint32_t phase = PHASE_KEPT;
    if (LIKELY(from_loop && !thread->run.nested))
        phase = move_to(thread, position_of(&thread->run, kind, subject), ticks);
    if (may_be_crowd(kind))
        crowd_begin(&thread->crowd, ticks);
    if (kind == CALLBACK_TIMER) {
        const uint64_t late_us = lateness_us(subject, ticks);
        emit_with(thread, EVENT_CALLBACK, callback_argument(site, phase), late_us, ticks);
        return;
    }
    if (kind >= CALLBACK_FS)
        pool_deliver(thread, kind, subject, ticks);
    emit(thread, EVENT_CALLBACK, callback_argument(site, phase), ticks);
}

EMIT_INLINE void leave(struct thread *thread, uint32_t site, enum callback_kind kind,
                       bool from_loop) {
    const bool crowded = may_be_crowd(kind) && crowd_is_large(&thread->crowd);
    // After these libuv makes no system call, so the next event's time serves as their end.
    if (LIKELY(from_loop && kind <= CALLBACK_CLOSE && !thread->leaving && !crowded)) {
        thread->leaving = true;
        thread->stamp_is_fresh = sites[site].is_brief;
    } else {
        const uint64_t ticks = stamp(thread);
        emit_leave(thread, crowded ? crowd_finish(&thread->crowd, ticks) : 0, ticks);
        if (from_loop)
            thread->run.pending_was_queued = !queue_is_empty(&thread->run.loop->pending);
    }
    if (UNLIKELY(thread->ring->state.starting) && from_loop && !thread->run.nested)
        startup_after_callback(thread, kind);
}

EMIT_INLINE void run_callback(void *subject, intptr_t second, intptr_t third, intptr_t fourth,
                              intptr_t fifth, uint32_t site, enum callback_kind kind) {
    struct thread *thread = this_thread;
    const struct ring_header *ring = thread->ring;
    if (UNLIKELY(!ring)) {
        ((callback)sites[site].function)(subject, second, third, fourth, fifth);
        return;
    }
    if (UNLIKELY(site >= thread->sites_published))
        sites_publish(thread, site);
    const uint32_t depth = span_depth(thread);
    // Otherwise the program has called it itself, or libuv has from inside another.
    const bool from_loop = thread->run.loop && depth == thread->run.depth;
    enter(thread, site, kind, subject, from_loop);

    ((callback)sites[site].function)(subject, second, third, fourth, fifth);

    if (LIKELY(back_inside(thread, ring, depth + 1)))
        leave(thread, site, kind, from_loop && thread->run.loop);
}

// Node runs one in every iteration, so it gets code in which its kind is a constant.
EVERY_EVENT [[gnu::noinline]] static void run_check(void *handle, uint32_t site) {
    run_callback(handle, 0, 0, 0, 0, site, CALLBACK_CHECK);
}

EVERY_EVENT [[gnu::noinline]] static void run_other(void *subject, intptr_t second, intptr_t third,
                                                    intptr_t fourth, intptr_t fifth,
                                                    uint32_t site) {
    run_callback(subject, second, third, fourth, fifth, site, sites[site].kind);
}

// A brief callback can neither nest nor fork, so all is noted before it, and it is jumped to.
// False, with nothing done, in any but the plainest case.
EMIT_INLINE bool note_brief(uint32_t site, enum callback_kind kind) {
    struct thread *thread = this_thread;
    const struct ring_header *ring = thread->ring;
    struct run *run = &thread->run;
    if (UNLIKELY(!ring || site >= thread->sites_published || !run->loop || run->nested ||
                 span_depth(thread) || ring->state.starting))
        return false;
    const uint64_t ticks = stamp(thread);
    if (!has_room(thread, ticks))
        return false;
    const enum position position = position_of(run, kind, nullptr);
    if (position < run->position)
        put(thread, &(struct event){EVENT_ITERATION, phase_at(position)}, 0, ticks);
    run->position = (uint8_t)position;
    put(thread, &(struct event){EVENT_CALLBACK, callback_argument(site, phase_at(position))}, 0,
        ticks);
    thread->leaving = thread->stamp_is_fresh = true;
    return true;
}

EVERY_EVENT [[gnu::noinline]] static void run_brief(void *handle, uint32_t site,
                                                    enum callback_kind kind) {
    const bool noted = kind == CALLBACK_IDLE      ? note_brief(site, CALLBACK_IDLE)
                       : kind == CALLBACK_PREPARE ? note_brief(site, CALLBACK_PREPARE)
                                                  : note_brief(site, CALLBACK_CHECK);
    if (LIKELY(noted))
        ((callback)sites[site].function)(handle, 0, 0, 0, 0);
    else
        run_other(handle, 0, 0, 0, 0, site);
}

// Node's alloc callback is followed by a system call, so it is closed at once and takes no time.
EMIT_INLINE bool note_alloc(uint32_t site) {
    struct thread *thread = this_thread;
    const struct ring_header *ring = thread->ring;
    const struct run *run = &thread->run;
    if (UNLIKELY(!ring || site >= thread->sites_published || !run->in_poll || run->nested ||
                 thread->leaving || ring->state.depth || ring->state.phase != PHASE_POLL ||
                 !has_room(thread, ring->state.ticks)))
        return false;
    put(thread, &(struct event){EVENT_CALLBACK, callback_argument(site, PHASE_POLL)}, 0,
        ring->state.ticks);
    put(thread, &(struct event){EVENT_LEAVE}, 1, ring->state.ticks);
    return true;
}

EVERY_EVENT [[gnu::noinline]] static void run_brief_alloc(void *handle, intptr_t size,
                                                          intptr_t buffer, uint32_t site) {
    if (LIKELY(note_alloc(site)))
        ((callback)sites[site].function)(handle, size, buffer, 0, 0);
    else
        run_other(handle, size, buffer, 0, 0, site);
}

EVERY_EVENT [[gnu::noinline]] static void run_read(void *stream, intptr_t size, intptr_t buffer,
                                                   uint32_t site) {
    run_callback(stream, size, buffer, 0, 0, site, CALLBACK_READ);
}

EVERY_EVENT void callback_dispatch(void *subject, intptr_t second, intptr_t third, intptr_t fourth,
                                   intptr_t fifth, uint32_t site) {
    const enum callback_kind kind = sites[site].kind;
    if (kind == CALLBACK_READ)
        run_read(subject, second, third, site);
    else if (kind == CALLBACK_ALLOC && sites[site].is_brief)
        run_brief_alloc(subject, second, third, site);
    else if (sites[site].is_brief)
        run_brief(subject, site, kind);
    else if (kind == CALLBACK_CHECK)
        run_check(subject, site);
    else if (kind == CALLBACK_POOL_WORK)
        pool_run_work(sites[site].function, subject);
    else
        run_other(subject, second, third, fourth, fifth, site);
}
