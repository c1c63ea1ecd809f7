// The event path. No lock, no allocation and no system call; inlined into each hook.
#pragma once

#include "tracer/thread.h"

#define EMIT_INLINE [[gnu::always_inline]] static inline
// A server evicts the shim between events, so each further page that it runs in costs a miss.
#define EVERY_EVENT [[gnu::hot]]
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static const struct fold_sink state_keeper = {.state_only = true};

// Begins the first block of a new ring, from ring->state.
void writer_start(struct thread *thread);
// Writes any event, and leaves ring->state as it is.
void writer_put(struct thread *thread, const struct event *event, uint64_t ticks);

// Stamps nothing, but writes any event and lets it take effect.
[[gnu::cold]] void emit_event(struct thread *thread, const struct event *event, uint64_t ticks);
// Closes spans that an exception or a longjmp has left open.
[[gnu::cold]] void emit_unwind(struct thread *thread, uint32_t depth);

EMIT_INLINE uint64_t stamp(struct thread *thread) {
    const uint64_t latest = thread->ring->state.ticks;
    if (thread->stamp_is_fresh) {
        thread->stamp_is_fresh = false;
        return latest;
    }
    const uint64_t ticks = clock_ticks(&thread->clock);
    return ticks > latest ? ticks : latest;
}

EMIT_INLINE uint32_t span_depth(const struct thread *thread) {
    return thread->ring->state.depth - thread->leaving;
}

// Whether two more words, at this time, can be put().
EMIT_INLINE bool has_room(const struct thread *thread, uint64_t ticks) {
    return LIKELY(ticks - thread->ring->state.ticks <= DELTA_MAX &&
                  thread->cursor.used_words < thread->cursor.quick_words);
}

// `depth` is span_depth(). Where that is a constant, most of the fold is compiled away.
EMIT_INLINE void put(struct thread *thread, const struct event *event, uint32_t depth,
                     uint64_t ticks) {
    struct fold *fold = &thread->ring->fold;
    struct ring_cursor *cursor = &thread->cursor;
    struct ring_block *block = cursor->block;
    uint32_t used = cursor->used_words;
    const uint32_t word = event_word(event->kind, event->argument) |
                          (uint32_t)thread->leaving * WORD_LEAVES |
                          (uint32_t)(ticks - fold->state.ticks);
    if (event->operand_count) {
        block->words[used++] = (uint32_t)event->operands[0];
        cursor->prefix_words++;
    }
    block->words[used++] = word;
    cursor->used_words = used;
    // Pairs with the collector's acquire: it must not see the count before the words.
    atomic_store_explicit(&block->used_words, used, memory_order_release);
    thread->leaving = false;
    fold->state.ticks = ticks;
    fold->state.depth = depth; // Only a callback is ever leaving, and closing it takes no more.
    fold_apply(fold, event, &state_keeper, nullptr);
}

EMIT_INLINE void emit_quickly(struct thread *thread, enum event_kind kind, uint32_t argument,
                              uint32_t operand_count, uint64_t operand, uint64_t ticks) {
    if (has_room(thread, ticks) && LIKELY(operand < OPERAND_CONTINUES)) {
        put(thread, &(struct event){kind, argument, false, operand_count, 0, &operand},
            span_depth(thread), ticks);
    } else {
        const uint64_t operands[] = {operand};
        emit_event(thread, &(struct event){kind, argument, false, operand_count, 0, operands},
                   ticks);
    }
}

EMIT_INLINE void emit(struct thread *thread, enum event_kind kind, uint32_t argument,
                      uint64_t ticks) {
    emit_quickly(thread, kind, argument, 0, 0, ticks);
}

EMIT_INLINE void emit_with(struct thread *thread, enum event_kind kind, uint32_t argument,
                           uint64_t operand, uint64_t ticks) {
    emit_quickly(thread, kind, argument, 1, operand, ticks);
}

EMIT_INLINE void emit_leave(struct thread *thread, uint64_t count, uint64_t ticks) {
    if (LIKELY(count <= ARGUMENT_MAX))
        emit(thread, EVENT_LEAVE, (uint32_t)count, ticks);
    else
        emit_event(thread, &(struct event){EVENT_LEAVE, .operand_count = 1, .operands = &count},
                   ticks);
}

// After the host's code has run inside a span: whether that span, whose inside is at `depth`, is
// now the innermost. It is gone if the thread has forked or stopped being traced meanwhile.
EMIT_INLINE bool back_inside(struct thread *thread, const struct ring_header *ring,
                             uint32_t depth) {
    if (UNLIKELY(thread->ring != ring))
        return false;
    if (UNLIKELY(span_depth(thread) > depth))
        emit_unwind(thread, depth);
    return span_depth(thread) == depth;
}
