// Node runs all due timers in one libuv callback, and likewise all immediates and a port's
// messages. It looks for microtasks after each, which is how a crowd of short ones is told from one
// long one.
#pragma once

#include "tracer/emit.h"

// A time stamp for each would cost too much, so they are timed in batches.
enum { CROWD_BATCH = 16, CROWD_LEAST = 128, CROWD_LONGEST_BATCH_PARTS = 8 };

EMIT_INLINE void crowd_begin(struct crowd *crowd, uint64_t ticks) {
    crowd->count = 0;
    crowd->start_ticks = ticks;
}

static inline void crowd_end_batch(struct crowd *crowd, uint64_t ticks) {
    if (crowd->count == CROWD_BATCH)
        crowd->longest_batch_ticks = ticks - crowd->start_ticks;
    else if (ticks - crowd->batch_start_ticks > crowd->longest_batch_ticks)
        crowd->longest_batch_ticks = ticks - crowd->batch_start_ticks;
    crowd->batch_start_ticks = ticks;
}

EMIT_INLINE void crowd_add(struct thread *thread) {
    if (UNLIKELY(++thread->crowd.count % CROWD_BATCH == 0))
        crowd_end_batch(&thread->crowd, stamp(thread));
}

EMIT_INLINE bool crowd_is_large(const struct crowd *crowd) {
    return UNLIKELY(crowd->count >= CROWD_LEAST);
}

// How many JavaScript callbacks a large crowd had, if all were short; otherwise 0.
EMIT_INLINE uint64_t crowd_finish(struct crowd *crowd, uint64_t ticks) {

    crowd_end_batch(crowd, ticks);
    const uint64_t longest_ticks = (ticks - crowd->start_ticks) / CROWD_LONGEST_BATCH_PARTS;
    return crowd->longest_batch_ticks <= longest_ticks ? crowd->count : 0;
}
