#include "tracer/node/drains.h"

#include "tracer/node/crowd.h"
#include "tracer/node/shared.h"
#include "tracer/patch.h"

// The head of a v8::internal::MicrotaskQueue, in each tested version.
struct microtask_queue {
    void **virtuals;
    intptr_t pending, capacity, start;
    void *jobs;
    intptr_t finished;
};

enum { PERFORM_CHECKPOINT_SLOT = 6 };

static void (*perform_checkpoint)(struct microtask_queue *, v8_isolate *);

EVERY_EVENT void drains_begin_ticks(const void *) {
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread->ring || !thread->drains.shared))
        return;
    emit(thread, EVENT_DRAIN, QUEUE_NEXTTICK, stamp(thread));
    thread->drains.tick_depth = span_depth(thread);
}

EMIT_INLINE void end_ticks(struct thread *thread, uint64_t ticks) {
    struct node_shared *shared = thread->drains.shared;
    emit_leave(thread, shared->tick_jobs, ticks);
    shared->tick_jobs = shared->ticks_done = thread->drains.tick_depth = 0;
}

void drains_end_ticks(struct thread *thread, uint64_t ticks) {
    end_ticks(thread, ticks);
}

// Node checks for microtasks as soon as its tick queue is empty, so this ends tick drains too.
EVERY_EVENT static void checkpoint_hook(struct microtask_queue *queue, v8_isolate *isolate) {
    struct thread *thread = this_thread;
    struct drains *drains = &thread->drains;
    const struct ring_header *ring = thread->ring;
    // Most checkpoints find nothing, and one that is made inside a microtask does nothing.
    const bool has_jobs = queue->pending && queue != drains->microtasks;
    const bool traced = ring && drains->shared;
    // One callback can alternate between the queues, so a look that ends a tick drain is no count.
    if (traced && !drains->shared->ticks_done && !drains->microtasks)
        crowd_add(thread);
    if (!traced || !(has_jobs || drains->shared->ticks_done)) {
        perform_checkpoint(queue, isolate);
        return;
    }
    const uint64_t ticks = stamp(thread);
    if (drains->shared->ticks_done && drains->tick_depth &&
        drains->tick_depth == span_depth(thread))
        end_ticks(thread, ticks);
    drains->shared->ticks_done = 0;
    if (!has_jobs) {
        perform_checkpoint(queue, isolate);
        return;
    }
    const void *outer = drains->microtasks; // A vm context can have a queue of its own.
    const intptr_t finished = queue->finished;
    drains->microtasks = queue;
    emit(thread, EVENT_DRAIN, QUEUE_MICROTASK, ticks);
    const uint32_t depth = span_depth(thread);

    perform_checkpoint(queue, isolate);

    drains->microtasks = outer;
    if (LIKELY(back_inside(thread, ring, depth)))
        emit_leave(thread, (uint64_t)(queue->finished - finished), stamp(thread));
}

bool drains_hook_microtasks(v8_local context) {
    const struct microtask_queue *queue = v8.microtask_queue(context);
    if (!queue)
        return false;
    void **slot = &queue->virtuals[PERFORM_CHECKPOINT_SLOT]; // Every queue shares this table.
    patch_lock();
    bool hooked = *slot == checkpoint_hook;
    if (!hooked) {
        perform_checkpoint = *slot;
        hooked = patch_pointer(slot, checkpoint_hook) && patch_commit();
    }
    patch_unlock();
    return hooked;
}
