// Moves the outermost loop from place to place, and so finds where each iteration begins.
#pragma once

#include "tracer/emit.h"

static inline enum phase phase_at(enum position position) {
    static const uint8_t phases[] = {PHASE_TIMERS,  PHASE_PENDING, PHASE_IDLE,
                                     PHASE_PREPARE, PHASE_POLL,    PHASE_PENDING,
                                     PHASE_CHECK,   PHASE_CLOSING, PHASE_TIMERS};
    return phases[position];
}

EMIT_INLINE void begin_iteration(struct thread *thread, enum position position, uint64_t ticks) {
    emit(thread, EVENT_ITERATION, phase_at(position), ticks);
}

// An iteration only goes forward, so a step back is the next one.
EMIT_INLINE enum phase move_to(struct thread *thread, enum position position, uint64_t ticks) {
    if (position < thread->run.position)
        begin_iteration(thread, position, ticks);
    thread->run.position = (uint8_t)position;
    return phase_at(position);
}
