#include "collector/ring_reader.h"

#include "common/units.h"
#include "schemas/fold.h"

#include <glib.h>
#include <string.h>

enum { COVERED_PAUSE_NS = 500 * NS_PER_MS, MIN_MEASURED_NS = 10 * NS_PER_MS };

// Sixteen at a time, which the compiler does in vectors.
static uint32_t count_events(const uint32_t *words, uint32_t count) {
    enum { GROUP = 16 };
    uint32_t events = 0, at = 0;
    for (; at + GROUP <= count; at += GROUP, words += GROUP) {
        for (int i = 0; i < GROUP; i++)
            events += (int32_t)(words[i] >> KIND_SHIFT) > WORD_SKIP;
    }
    for (; at < count; at++)
        events += *words++ >> KIND_SHIFT > WORD_SKIP;
    return events;
}

// False if the block was overwritten before or while it was copied.
static bool copy_block(struct ring_reader *reader, const struct ring_block *block,
                       struct ring_batch *batch) {
    // Pairs with the writer's release after each event.
    const uint32_t claimed = atomic_load_explicit(&block->used_words, memory_order_acquire);
    const uint32_t used_words = CLAMP(claimed, reader->read_words, RING_BLOCK_WORDS);
    const uint64_t events_before = block->events_before;
    batch->resumes = !reader->in_block;
    if (batch->resumes)
        batch->state = block->state;
    batch->count = used_words - reader->read_words;
    memcpy(batch->words, block->words + reader->read_words, batch->count * sizeof *batch->words);
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(&block->sequence, memory_order_relaxed) != reader->sequence)
        return false;
    const uint64_t seen = MAX(reader->events, reader->stored_events);
    const bool lost = batch->resumes && reader->counts_loss && events_before > seen;
    batch->lost_events = lost ? events_before - seen : 0;
    if (!reader->read_words)
        reader->events = events_before;
    reader->events += count_events(batch->words, batch->count);
    reader->read_words = used_words;
    reader->in_block = reader->counts_loss = true;
    return true;
}

static void move_to(struct ring_reader *reader, struct ring_file *file, uint64_t sequence) {
    reader->sequence = sequence;
    reader->read_words = 0;
    if (reader->unseen)
        return;
    // Pairs with the writer's acquire: it may reuse earlier blocks once it sees this.
    atomic_store_explicit(&file->header->read_sequence, sequence, memory_order_release);
}

enum ring_progress ring_read(struct ring_reader *reader, struct ring_file *file, uint64_t newest,
                             struct ring_batch *batch) {
    if (!reader->sequence && newest)
        move_to(reader, file, ring_file_oldest(file, newest));
    while (reader->sequence && reader->sequence <= newest) {
        struct ring_block *block = ring_file_block(file, reader->sequence);
        const bool is_newest = reader->sequence == newest;
        if (!block || !copy_block(reader, block, batch)) {
            if (is_newest)
                return RING_OVERTAKEN;
            reader->in_block = false;
            const uint64_t oldest = ring_file_oldest(file, newest);
            move_to(reader, file, MAX(oldest, reader->sequence + 1));
            continue;
        }
        if (!is_newest) {
            ring_file_release(file, block);
            move_to(reader, file, reader->sequence + 1);
        }
        if (batch->count || batch->resumes)
            return RING_BATCH;
        if (is_newest)
            break;
    }
    return RING_DRAINED;
}

struct ring_glance ring_glance_of(const struct ring_reader *reader, const struct ring_file *file) {
    const struct ring_block *block = ring_file_block(file, reader->sequence);
    return (struct ring_glance){&file->header->write_sequence,
                                block && reader->in_block ? &block->used_words : nullptr,
                                reader->sequence, reader->read_words};
}

uint64_t ring_earliest_ns(const struct ring_file *file) {
    const uint64_t newest = file->header->write_sequence;
    const struct ring_block *block = ring_file_block(file, ring_file_oldest(file, newest));
    if (!block) // It is being overwritten just now.
        return ticks_to_ns(file->header->identity.start_ticks);
    const struct loop_state *state = &block->state;
    uint64_t ticks = MIN(state->ticks, state->iteration_start_ticks);
    ticks = state->busy_since_ticks ? MIN(ticks, state->busy_since_ticks) : ticks;
    return ticks_to_ns(MAX(ticks, file->header->identity.start_ticks));
}

void ring_fit(struct ring_file *file, uint64_t begun_blocks, uint64_t elapsed_ns) {
    if (begun_blocks <= 1)
        return;
    const uint64_t filled = MIN(begun_blocks - 1, RING_MAX_BLOCKS);
    const uint64_t wanted =
        MAX(filled * COVERED_PAUSE_NS / MAX(elapsed_ns, MIN_MEASURED_NS), 2 * filled);
    if (wanted > file->block_count)
        ring_file_grow(file, (uint32_t)MIN(wanted + wanted / 4, RING_MAX_BLOCKS));
}
