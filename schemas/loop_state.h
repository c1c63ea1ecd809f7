// Where a loop stands. The shim keeps one up to date in the ring and copies it into each block,
// the fold keeps its own, and a SYNC event carries one; so reading can start at any block or chunk.
#pragma once

#include "schemas/event.h"

enum { STATE_MAX_DEPTH = 16 };

struct open_span {
    uint64_t start_ticks;
    uint32_t word;    // The event that opened it, as event_word() gives it.
    uint32_t operand; // That event's first operand plus one; 0 if it had none or is unknown.
};

struct loop_state {
    uint64_t ticks;            // Of the latest event.
    uint64_t busy_since_ticks; // 0 while the loop waits or is outside uv_run.
    uint64_t polls;            // Iterations as libuv counts them.
    uint64_t iteration;        // From 1; 0 outside an iteration.
    uint64_t iteration_start_ticks;
    uint64_t phase_start_ticks;
    uint64_t cpu_us; // The thread's CPU time when it last left uv_run.
    uint32_t phase;  // Of the outermost loop. While `starting`, time counts as start-up instead.
    uint32_t starting;
    uint32_t depth; // May pass STATE_MAX_DEPTH; deeper spans are counted but not described.
    uint32_t slot;  // Which of the thread's loops this is.
    struct open_span open[STATE_MAX_DEPTH];
};

static inline enum event_kind open_span_kind(const struct open_span *span) {
    return (enum event_kind)(span->word >> KIND_SHIFT);
}

static inline uint32_t open_span_argument(const struct open_span *span) {
    return span->word >> ARGUMENT_SHIFT & ARGUMENT_MAX;
}

static inline uint32_t state_described_depth(const struct loop_state *state) {
    return state->depth < STATE_MAX_DEPTH ? state->depth : STATE_MAX_DEPTH;
}

// The phase that time counts towards.
static inline enum phase state_phase(const struct loop_state *state) {
    return state->starting || state->phase >= PHASE_COUNT ? PHASE_STARTUP
                                                          : (enum phase)state->phase;
}

// The queue of the innermost drain.
static inline enum queue state_queue(const struct loop_state *state) {
    for (uint32_t i = state_described_depth(state); i-- > 0;) {
        if (open_span_kind(&state->open[i]) == EVENT_DRAIN)
            return (enum queue)(open_span_argument(&state->open[i]) % QUEUE_COUNT);
    }
    return QUEUE_NONE;
}

enum { SYNC_FIXED_OPERANDS = 10, SYNC_SPAN_OPERANDS = 3 };

// Fills a SYNC event's operands, at most EVENT_MAX_OPERANDS, and returns how many there are.
static inline uint32_t state_to_operands(const struct loop_state *state, uint64_t *operands) {
    const uint64_t fixed[SYNC_FIXED_OPERANDS] = {state->ticks,
                                                 state->busy_since_ticks,
                                                 state->polls,
                                                 state->iteration,
                                                 state->iteration_start_ticks,
                                                 state->phase_start_ticks,
                                                 state->cpu_us,
                                                 state->phase,
                                                 state->starting,
                                                 state->depth};
    uint32_t count = 0;
    for (; count < SYNC_FIXED_OPERANDS; count++)
        operands[count] = fixed[count];
    for (uint32_t i = 0; i < state_described_depth(state); i++) {
        operands[count++] = state->open[i].start_ticks;
        operands[count++] = state->open[i].word >> ARGUMENT_SHIFT;
        operands[count++] = state->open[i].operand;
    }
    return count;
}

static inline uint64_t ticks_at_most(uint64_t ticks, uint64_t limit) {
    return ticks < limit ? ticks : limit;
}

// False if the operands are not a state. No start time comes out later than the state's own time.
static inline bool state_from_operands(struct loop_state *state, const uint64_t *operands,
                                       uint32_t count) {
    if (count < SYNC_FIXED_OPERANDS || operands[7] >= PHASE_COUNT || operands[0] >> 56)
        return false;
    const uint64_t ticks = operands[0];
    struct loop_state read = {
        .ticks = ticks,
        .busy_since_ticks = ticks_at_most(operands[1], ticks),
        .polls = operands[2],
        .iteration = operands[3],
        .iteration_start_ticks = ticks_at_most(operands[4], ticks),
        .phase_start_ticks = ticks_at_most(operands[5], ticks),
        .cpu_us = operands[6],
        .phase = (uint32_t)operands[7],
        .starting = operands[8] != 0,
        .depth = (uint16_t)operands[9],
    };
    if (count != SYNC_FIXED_OPERANDS + SYNC_SPAN_OPERANDS * state_described_depth(&read))
        return false;
    const uint64_t *span = operands + SYNC_FIXED_OPERANDS;
    for (uint32_t i = 0; i < state_described_depth(&read); i++, span += SYNC_SPAN_OPERANDS)
        read.open[i] = (struct open_span){ticks_at_most(span[0], ticks),
                                          (uint32_t)span[1] << ARGUMENT_SHIFT, (uint32_t)span[2]};
    *state = read;
    return true;
}
