// Events that do not fit the quick path, and the turn from one block of the ring to the next.
#include "tracer/emit.h"
#include "tracer/node/drains.h"

#include <errno.h>
#include <string.h>

// A collector may be late by this many blocks before the cycle has to widen.
enum { MIN_BLOCKS_IN_CYCLE = 4, QUICK_EVENT_WORDS = 2 };

static uint32_t choose_block(struct ring_header *ring, struct ring_cursor *cursor) {
    // Both pair with the collector's releases: it has finished reading, and allocating.
    const uint64_t read = atomic_load_explicit(&ring->read_sequence, memory_order_acquire);
    const uint32_t allocated = atomic_load_explicit(&ring->block_count, memory_order_acquire);
    const bool oldest_is_wanted =
        cursor->oldest_sequence >= read || cursor->blocks_in_cycle < MIN_BLOCKS_IN_CYCLE;
    if (oldest_is_wanted && cursor->blocks_in_cycle < allocated &&
        cursor->blocks_in_cycle < cursor->blocks_mapped)
        return cursor->blocks_in_cycle++;
    return ring->block_of_sequence[cursor->oldest_sequence++ % RING_MAX_BLOCKS] %
           cursor->blocks_in_cycle;
}

static void begin_block(struct thread *thread) {
    struct ring_header *ring = thread->ring;
    struct ring_cursor *cursor = &thread->cursor;
    const uint32_t index = choose_block(ring, cursor);
    struct ring_block *block = ring_block_at(ring, index);
    cursor->events_before += cursor->used_words - cursor->prefix_words;
    cursor->used_words = cursor->prefix_words = 0;
    cursor->block = block;
    cursor->sequence++;

    atomic_store_explicit(&block->sequence, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release); // A reader that sees new bytes then sees the 0.
    atomic_store_explicit(&block->used_words, 0, memory_order_relaxed);
    block->events_before = cursor->events_before;
    block->state = ring->state;
    ring->block_of_sequence[cursor->sequence % RING_MAX_BLOCKS] = (uint16_t)index;
    atomic_store_explicit(&block->sequence, cursor->sequence, memory_order_release);
    atomic_store_explicit(&ring->write_sequence, cursor->sequence, memory_order_release);
}

void writer_start(struct thread *thread) {
    thread->cursor.oldest_sequence = 1;
    begin_block(thread);
}

void writer_put(struct thread *thread, const struct event *event, uint64_t ticks) {
    struct ring_cursor *cursor = &thread->cursor;
    if (thread->tap) {
        const int host_errno = errno;
        thread->tap(thread, event, ticks);
        errno = host_errno;
    }
    // A bound, so that the event can be encoded in place.
    const uint32_t most_words =
        EVENT_MAX_SKIPS + 3 * event->operand_count + event->text_length / 3 + 2;
    if (cursor->used_words + most_words > RING_BLOCK_WORDS)
        begin_block(thread);
    uint32_t *start = cursor->block->words + cursor->used_words;
    const uint32_t count =
        (uint32_t)(event_encode(start, event, ticks - thread->ring->state.ticks) - start);
    cursor->used_words += count;
    cursor->prefix_words += count - 1;
    cursor->quick_words = thread->tap ? 0 : RING_BLOCK_WORDS - QUICK_EVENT_WORDS;
    atomic_store_explicit(&cursor->block->used_words, cursor->used_words, memory_order_release);
}

void emit_event(struct thread *thread, const struct event *event, uint64_t ticks) {

    struct event written = *event;
    written.leaves = thread->leaving;
    thread->leaving = false;
    writer_put(thread, &written, ticks);
    thread->ring->state.ticks = ticks;
    fold_apply(&thread->ring->fold, &written, &state_keeper, nullptr);
}

void thread_emit(struct thread *thread, const struct event *event) {
    if (thread->ring)
        emit_event(thread, event, stamp(thread));
}

void emit_unwind(struct thread *thread, uint32_t depth) {
    const uint64_t ticks = stamp(thread);
    while (span_depth(thread) > depth) {
        if (span_depth(thread) == thread->drains.tick_depth)
            drains_end_ticks(thread, ticks);
        else
            emit_event(thread, &(struct event){.kind = EVENT_LEAVE}, ticks);
    }
}
