// Copies new words out of a ring, notices what was overwritten first, and sizes the ring by need.
#pragma once

#include "collector/ring_file.h"

struct ring_reader {
    uint64_t stored_events; // By an earlier collector, so that missing them is no loss.
    uint64_t sequence;      // The block being read; 0 before the first.
    uint32_t read_words;
    bool in_block;    // Its state has been taken.
    bool counts_loss; // False until `events` is known to be the writer's count.
    bool unseen;      // The writer is not told what has been read.
    uint64_t events;  // That the thread wrote before the next word.
};

// Whole events, valid until the next read.
struct ring_batch {
    bool resumes;            // They do not follow on from the last batch.
    uint64_t lost_events;    // In between.
    struct loop_state state; // Before the first word, if it resumes.
    uint32_t count;
    uint32_t words[RING_BLOCK_WORDS];
};

enum ring_progress { RING_BATCH, RING_DRAINED, RING_OVERTAKEN };

// Reads on, but not past the block `newest`, so that a fast writer cannot hold the reader.
enum ring_progress ring_read(struct ring_reader *reader, struct ring_file *file, uint64_t newest,
                             struct ring_batch *batch);

// Two places in a ring, and what they held when all had been read. It is small enough to be kept
// in an array, so that a look at a hundred silent rings touches little memory.
struct ring_glance {
    const _Atomic uint64_t *write_sequence;
    const _Atomic uint32_t *used_words; // NULL if there is more to read.
    uint64_t sequence;
    uint32_t read_words;
};

struct ring_glance ring_glance_of(const struct ring_reader *reader, const struct ring_file *file);

static inline bool ring_is_silent(const struct ring_glance *glance) {
    return glance->used_words && *glance->used_words == glance->read_words &&
           *glance->write_sequence == glance->sequence;
}

// The earliest moment that the ring tells of.
uint64_t ring_earliest_ns(const struct ring_file *file);

// Grows the ring so that it would outlast a pause of ours, if its writer kept up this rate.
void ring_fit(struct ring_file *file, uint64_t begun_blocks, uint64_t elapsed_ns);
