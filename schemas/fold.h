// The fold from event words to nested spans, iterations and slices of time. The collector and
// every reader of chunks use this one; it is inlined into each, with that user's sink, for speed.
#pragma once

#include "schemas/loop_state.h"

#include <string.h>

enum span_type { SPAN_PHASE, SPAN_WAIT, SPAN_CALLBACK, SPAN_DRAIN, SPAN_GC, SPAN_NESTED_RUN };

// Spans nest: a phase is at depth 0, and its callbacks and waits at 1. An empty phase has no span.
struct span {
    enum span_type type;
    uint32_t depth;
    uint64_t start_ns, end_ns;
    uint64_t iteration; // 0 outside an iteration.
    enum phase phase;   // Of the outermost loop; PHASE_STARTUP only before its first uv_run.
    uint32_t detail;    // By type: the phase, wait_reason, site, queue, gc_kind or run mode.
    // A drain's jobs, or the descriptors that a wait found ready. For a callback in which Node ran
    // a crowd of short timers, immediates or messages, how many.
    uint64_t count;
    int64_t value;   // A wait's timeout in ms, or a timer's lateness in us; -1 for none.
    bool unfinished; // The events stopped first, so end_ns is a lower bound and count unknown.
};

// One iteration in sums. Numbers can skip where a callback ran the same loop again.
struct iteration {
    uint64_t number, start_ns, end_ns;
    bool partial; // Its beginning or end was not seen, so the sums cover only a part.
    uint64_t waiting_ns, busy_ns, callbacks;
    uint64_t phase_ns[PHASE_COUNT]; // Busy time; drains and GC count in their phase too.
    uint64_t queue_ns[QUEUE_COUNT];
};

// What the thread is doing between two events.
enum activity {
    ACTIVITY_BUSY,
    ACTIVITY_WAITING, // In the outermost loop's wait for I/O.
    ACTIVITY_AWAY,    // Outside uv_run and in no span: the events do not say whether it computes.
};

struct fold {
    struct loop_state state;
    bool synced;            // False before the first SYNC and after a GAP; events are then skipped.
    enum activity activity; // These three follow from the state.
    enum phase phase;
    enum queue queue;
    uint32_t nested_runs, foreign_runs; // Open NESTED_RUN spans: all, and those of other loops.
    struct iteration iteration;
    struct event_payload payload;
};

// Any member may be NULL. Pass the address of a `static const` one, so that the calls are inlined.
struct fold_sink {
    // Time passes, up to `to_ticks`, with the fold as it stands.
    void (*elapse)(void *context, const struct fold *fold, uint64_t to_ticks);
    // After an event has taken effect.
    void (*event)(void *context, const struct fold *fold, const struct event *event);
    // A span has closed, so inner spans come before outer ones.
    void (*span)(void *context, const struct fold *fold, const struct span *span);
    void (*iteration)(void *context, const struct fold *fold, const struct iteration *iteration);
    // A stretch in which the loop could not look for I/O ends now; state.busy_since_ticks began it.
    void (*stretch)(void *context, const struct fold *fold);
    bool state_only; // For a writer: fold->activity, phase, queue and iteration are not kept.
};

#define FOLD_INLINE [[gnu::always_inline]] static inline

static inline uint64_t ticks_to_ns(uint64_t ticks) {
    return ticks << TICK_SHIFT;
}

static inline uint64_t ns_to_ticks(uint64_t ns) {
    return ns >> TICK_SHIFT;
}

FOLD_INLINE void fold_settle_activity(struct fold *fold) {
    const struct loop_state *state = &fold->state;
    fold->activity = ACTIVITY_BUSY;
    if (__builtin_expect(fold->phase == PHASE_OUTSIDE, 0) && !state->depth)
        fold->activity = ACTIVITY_AWAY;
}

FOLD_INLINE void fold_settle(struct fold *fold, const struct fold_sink *sink) {
    if (sink && sink->state_only)
        return;
    fold->phase = (enum phase)fold->state.phase;
    if (__builtin_expect(fold->state.starting, 0))
        fold->phase = PHASE_STARTUP;
    fold_settle_activity(fold);
}

FOLD_INLINE void fold_elapse(struct fold *fold, uint64_t ticks, const struct fold_sink *sink,
                             void *context) {
    if (sink->elapse)
        sink->elapse(context, fold, fold->state.ticks + ticks);
    fold->state.ticks += ticks;
    if (!sink->iteration)
        return;
    if (fold->activity == ACTIVITY_WAITING) {
        fold->iteration.waiting_ns += ticks_to_ns(ticks);
    } else {
        fold->iteration.phase_ns[fold->phase] += ticks_to_ns(ticks);
        fold->iteration.queue_ns[fold->queue] += ticks_to_ns(ticks);
    }
}

FOLD_INLINE void fold_end_stretch(struct fold *fold, const struct fold_sink *sink, void *context) {
    if (sink->stretch && fold->state.busy_since_ticks)
        sink->stretch(context, fold);
    fold->state.busy_since_ticks = 0;
}

// Tick 0 would read as "not busy".
FOLD_INLINE void fold_begin_stretch(struct fold *fold) {
    fold->state.busy_since_ticks = fold->state.ticks ? fold->state.ticks : 1;
}

FOLD_INLINE void fold_end_phase(struct fold *fold, bool unfinished, const struct fold_sink *sink,
                                void *context) {
    struct loop_state *state = &fold->state;
    if (sink->span) {
        const struct span span = {.type = SPAN_PHASE,
                                  .start_ns = ticks_to_ns(state->phase_start_ticks),
                                  .end_ns = ticks_to_ns(state->ticks),
                                  .iteration = state->iteration,
                                  .phase = (enum phase)state->phase,
                                  .detail = state->phase,
                                  .value = -1,
                                  .unfinished = unfinished};
        sink->span(context, fold, &span);
    }
    state->phase_start_ticks = state->ticks;
}

// Only the outermost loop has phases of its own: a nested one runs inside the outer's.
FOLD_INLINE void fold_enter_phase(struct fold *fold, uint32_t phase, const struct fold_sink *sink,
                                  void *context) {
    if (phase == fold->state.phase || fold->state.depth || phase >= PHASE_COUNT)
        return;
    fold_end_phase(fold, false, sink, context);
    fold->state.phase = phase;
    fold_settle(fold, sink);
}

// `iteration` is the next one's number, or 0 if the loop is in none.
FOLD_INLINE void fold_turn(struct fold *fold, uint64_t iteration, uint32_t phase, bool unfinished,
                           const struct fold_sink *sink, void *context) {
    struct loop_state *state = &fold->state;
    fold_end_phase(fold, unfinished, sink, context);
    if (sink->iteration) {
        struct iteration *sums = &fold->iteration;
        sums->number = state->iteration;
        sums->start_ns = ticks_to_ns(state->iteration_start_ticks);
        sums->end_ns = ticks_to_ns(state->ticks);
        sums->partial |= unfinished;
        sums->busy_ns = 0;
        for (int queue = 0; queue < QUEUE_COUNT; queue++)
            sums->busy_ns += sums->queue_ns[queue];
        if (state->iteration)
            sink->iteration(context, fold, sums);
        // In pieces that the compiler stores directly; a whole-struct memset is a slow `rep stos`.
        sums->partial = false;
        sums->waiting_ns = sums->callbacks = 0;
        memset(sums->phase_ns, 0, sizeof sums->phase_ns / 2);
        memset(sums->phase_ns + PHASE_COUNT / 2, 0, sizeof sums->phase_ns / 2);
        memset(sums->queue_ns, 0, sizeof sums->queue_ns);
    }
    state->iteration = iteration;
    state->iteration_start_ticks = state->ticks;
    state->phase = phase < PHASE_COUNT ? phase : PHASE_OUTSIDE;
    fold_settle(fold, sink);
}

static_assert(PHASE_COUNT % 2 == 0, "fold_turn clears the phases in two halves");

FOLD_INLINE void fold_open(struct fold *fold, enum event_kind kind, const struct event *event,
                           const struct fold_sink *sink) {
    struct loop_state *state = &fold->state;
    if (state->depth < STATE_MAX_DEPTH) {
        const uint64_t operand = event->operand_count ? event->operands[0] + 1 : 0;
        state->open[state->depth] =
            (struct open_span){state->ticks, event_word(kind, event->argument),
                               operand < UINT32_MAX ? (uint32_t)operand : UINT32_MAX};
    }
    state->depth++;
    if (sink->state_only)
        return;
    fold->activity = ACTIVITY_BUSY;
    if (kind == EVENT_DRAIN)
        fold->queue = state_queue(state);
}

FOLD_INLINE void fold_close(struct fold *fold, uint64_t count, bool unfinished,
                            const struct fold_sink *sink, void *context) {
    struct loop_state *state = &fold->state;
    if (!state->depth || --state->depth >= STATE_MAX_DEPTH)
        return;
    const struct open_span *open = &state->open[state->depth];
    const uint32_t argument = open_span_argument(open);
    struct span span = {.type = SPAN_CALLBACK,
                        .depth = state->depth + 1,
                        .start_ns = ticks_to_ns(open->start_ticks),
                        .end_ns = ticks_to_ns(state->ticks),
                        .iteration = state->iteration,
                        .phase = (enum phase)state->phase,
                        .detail = argument % SITE_COUNT,
                        .count = count,
                        .value = (int64_t)open->operand - 1,
                        .unfinished = unfinished};
    const enum event_kind kind = open_span_kind(open);
    if (kind == EVENT_CALLBACK) {
        fold->iteration.callbacks += !sink->state_only;
    } else if (kind == EVENT_WAIT) {
        span.type = SPAN_WAIT;
        span.detail = argument & WAIT_REASON_MASK;
        if (argument >> WAIT_TIMEOUT_SHIFT != WAIT_FOREVER)
            span.value = argument >> WAIT_TIMEOUT_SHIFT;
        if (!state->busy_since_ticks && !unfinished)
            fold_begin_stretch(fold);
    } else if (kind == EVENT_DRAIN) {
        span.type = SPAN_DRAIN;
        span.detail = argument % QUEUE_COUNT;
        if (!sink->state_only)
            fold->queue = state_queue(state);
    } else if (kind == EVENT_GC) {
        span.type = SPAN_GC;
        span.detail = argument % GC_KIND_COUNT;
    } else {
        span.type = SPAN_NESTED_RUN;
        span.detail = argument & RUN_MODE_MASK;
        fold->nested_runs--;
        fold->foreign_runs -= !(argument & RUN_SAME_LOOP);
    }
    if (sink->span)
        sink->span(context, fold, &span);
    if (!sink->state_only)
        fold_settle_activity(fold);
}

// Closes all that is open, as unfinished. Call it when the words run out for good.
FOLD_INLINE void fold_finish(struct fold *fold, const struct fold_sink *sink, void *context) {
    if (!fold->synced)
        return;
    while (fold->state.depth)
        fold_close(fold, 0, true, sink, context);
    fold_turn(fold, 0, fold->state.phase, true, sink, context);
    fold->synced = false;
}

static inline void fold_sync(struct fold *fold, const struct event *event) {
    struct loop_state *state = &fold->state;
    if (!state_from_operands(state, event->operands, event->operand_count))
        return;
    fold->synced = true;
    fold->nested_runs = fold->foreign_runs = 0;
    fold->queue = state_queue(state);
    fold->iteration = (struct iteration){.partial = state->iteration_start_ticks < state->ticks};
    fold_settle(fold, nullptr);
    for (uint32_t i = 0; i < state_described_depth(state); i++) {
        const enum event_kind kind = open_span_kind(&state->open[i]);
        if (kind == EVENT_WAIT && !fold->foreign_runs)
            fold->activity = ACTIVITY_WAITING;
        if (kind < EVENT_CALLBACK || kind > EVENT_GC) {
            fold->nested_runs++;
            fold->foreign_runs += !(open_span_argument(&state->open[i]) & RUN_SAME_LOOP);
        }
    }
}

FOLD_INLINE void fold_wait(struct fold *fold, const struct event *event,
                           const struct fold_sink *sink, void *context) {
    fold_enter_phase(fold, PHASE_POLL, sink, context);
    fold_open(fold, EVENT_WAIT, event, sink);
    if (fold->foreign_runs) // The outer loop stays blocked while another one waits.
        return;
    fold->state.polls += (event->argument & WAIT_FIRST) != 0;
    fold->activity = ACTIVITY_WAITING;
    if (!fold->state.starting) // Start-up is one stretch, whatever it waits for.
        fold_end_stretch(fold, sink, context);
}

FOLD_INLINE void fold_rare(struct fold *fold, const struct event *event,
                           const struct fold_sink *sink, void *context) {
    struct loop_state *state = &fold->state;
    switch (event->kind) {
    case EVENT_NESTED_RUN:
        if (state->depth < STATE_MAX_DEPTH) {
            fold->nested_runs++;
            fold->foreign_runs += !(event->argument & RUN_SAME_LOOP);
        }
        fold_open(fold, EVENT_NESTED_RUN, event, sink);
        break;
    case EVENT_RUN:
        if (!state->starting)
            fold_begin_stretch(fold);
        break;
    case EVENT_RUN_END:
        if (!state->starting)
            fold_end_stretch(fold, sink, context);
        fold_turn(fold, 0, PHASE_OUTSIDE, false, sink, context);
        if (event->operand_count)
            state->cpu_us = event->operands[0];
        break;
    case EVENT_STARTED:
        fold_end_stretch(fold, sink, context);
        state->starting = false;
        if (state->iteration)
            fold_begin_stretch(fold);
        else
            fold_enter_phase(fold, PHASE_OUTSIDE, sink, context);
        fold_settle(fold, sink);
        break;
    default:
        break;
    }
}

FOLD_INLINE void fold_apply(struct fold *fold, const struct event *event,
                            const struct fold_sink *sink, void *context) {
    if (event->leaves || event->kind == EVENT_LEAVE)
        fold_close(fold, event->leaves ? 0 : event_count(event), false, sink, context);
    if (event->kind == EVENT_CALLBACK) {
        if (event->argument >> SITE_BITS != PHASE_KEPT)
            fold_enter_phase(fold, event->argument >> SITE_BITS, sink, context);
        fold_open(fold, EVENT_CALLBACK, event, sink);
    } else if (event->kind == EVENT_LEAVE) {
        if (event->leaves)
            fold_close(fold, event_count(event), false, sink, context);
    } else if (event->kind == EVENT_DRAIN) {
        fold_open(fold, EVENT_DRAIN, event, sink);
    } else if (event->kind == EVENT_WAIT) {
        fold_wait(fold, event, sink, context);
    } else if (event->kind == EVENT_ITERATION) {
        if (!fold->state.depth)
            fold_turn(fold, fold->state.polls + 1, event->argument, false, sink, context);
    } else if (event->kind == EVENT_PHASE) {
        fold_enter_phase(fold, event->argument, sink, context);
    } else if (event->kind == EVENT_GC) {
        fold_open(fold, EVENT_GC, event, sink);
    } else {
        fold_rare(fold, event, sink, context);
    }
}

FOLD_INLINE void fold_plain_word(struct fold *fold, uint32_t word, enum event_kind kind,
                                 const struct fold_sink *sink, void *context) {
    const struct event event = {.kind = kind,
                                .argument = word >> ARGUMENT_SHIFT & ARGUMENT_MAX,
                                .leaves = word & WORD_LEAVES,
                                .operands = fold->payload.operands,
                                .text = fold->payload.text};
    if (word & DELTA_MAX)
        fold_elapse(fold, word & DELTA_MAX, sink, context);
    fold_apply(fold, &event, sink, context);
    if (sink->event)
        sink->event(context, fold, &event);
}

// For a fold that is synced. Folds the word if it is a whole event of a common kind, each with code
// from which all that other kinds need is compiled away.
FOLD_INLINE bool fold_common_word(struct fold *fold, uint32_t word, const struct fold_sink *sink,
                                  void *context) {
    const uint32_t kind = word >> KIND_SHIFT;
    if (kind == EVENT_CALLBACK)
        fold_plain_word(fold, word, EVENT_CALLBACK, sink, context);
    else if (kind == EVENT_LEAVE)
        fold_plain_word(fold, word, EVENT_LEAVE, sink, context);
    else if (kind == EVENT_WAIT)
        fold_plain_word(fold, word, EVENT_WAIT, sink, context);
    else if (kind == EVENT_ITERATION)
        fold_plain_word(fold, word, EVENT_ITERATION, sink, context);
    else if (kind == EVENT_DRAIN)
        fold_plain_word(fold, word, EVENT_DRAIN, sink, context);
    else
        return false;
    return true;
}

// Folds whole events. Returns where it stopped: at `end`, or just after a SWITCH, because the
// words that follow one are another loop's.
FOLD_INLINE const uint32_t *fold_words(struct fold *fold, const uint32_t *at, const uint32_t *end,
                                       const struct fold_sink *sink, void *context) {
    while (at < end) {
        if (fold->synced && fold_common_word(fold, *at, sink, context)) {
            at++;
            continue;
        }
        struct event event;
        uint64_t delta_ticks;
        at = event_decode(at, end, &event, &fold->payload, &delta_ticks);
        if (!at)
            return end;
        if (__builtin_expect(fold->synced, 1)) {
            if (delta_ticks)
                fold_elapse(fold, delta_ticks, sink, context);
            fold_apply(fold, &event, sink, context);
        } else if (event.kind == EVENT_SYNC) {
            fold_sync(fold, &event);
        }
        if (sink->event)
            sink->event(context, fold, &event);
        if (__builtin_expect(event.kind >= EVENT_END, 0)) {
            if (event.kind == EVENT_SWITCH)
                return at;
            if (event.kind == EVENT_END || event.kind == EVENT_GAP)
                fold_finish(fold, sink, context);
        }
    }
    return at;
}
