// Cuts a loop's event words into chunks, and decides which of them are stored.
#pragma once

#include "collector/store.h"
#include "schemas/fold.h"

#include <glib.h>

struct detail {
    struct store *store;
    int64_t loop, next_sequence;
    bool only_near_stalls;

    struct raw_chunk *open; // NULL until there is a word to put in it.
    GQueue held;            // Quiet chunks that a stall may yet turn out to be near.
    uint64_t last_iteration;
    uint64_t near_until_ticks;
    uint32_t near_chunks_left;
};

// Opens a chunk at the fold's state if none is open, or if that one is full. Returns how many
// words fit, which is enough for any event.
size_t detail_reserve(struct detail *detail, const struct fold *fold);
void detail_append(struct detail *detail, const uint32_t *words, size_t count);
// Ends the open chunk, if there is one, at the fold's state.
void detail_cut(struct detail *detail, const struct fold *fold);
// The same, for one that has been open long enough; and lets go of chunks that are too old to need.
void detail_age(struct detail *detail, const struct fold *fold, uint64_t now_ticks);

void detail_stall_begins(struct detail *detail, uint64_t start_ticks);
void detail_stall_ends(struct detail *detail, uint64_t end_ticks);
void detail_release(struct detail *detail);
