#include "collector/detail.h"

#include "common/units.h"
#include "schemas/chunk.h"

enum {
    NEAR_TICKS = 250 * NS_PER_MS >> TICK_SHIFT, // On each side of a stall.
    MAX_AGE_TICKS = NS_PER_S / 2 >> TICK_SHIFT,
    FIRST_CAPACITY_WORDS = 2 * EVENT_MAX_WORDS,
    // Bounds for a loop that makes millions of events a second: memory before a stall, and the
    // share of the trace that one endless stall can claim.
    MAX_QUIET_CHUNKS = 4,
    MAX_HELD_CHUNKS = 16,
    MAX_CHUNKS_PER_STALL = 128,
};

struct raw_chunk {
    int64_t sequence;
    uint64_t start_ticks, end_ticks, first_iteration, last_iteration;
    uint32_t *words;
    size_t count, capacity;
};

static void free_chunk(void *data) {
    struct raw_chunk *chunk = data;
    g_free(chunk->words);
    g_free(chunk);
}

static void store_chunk(const struct detail *detail, struct raw_chunk *chunk, bool near_stall) {
    size_t size = 0;
    const void *bytes = chunk_encode(store_codec(detail->store), chunk->words, chunk->count, &size);
    struct store_job *job = store_job_new(JOB_DETAIL);
    JOB_SQL(job, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", SQL_INT(detail->loop),
            SQL_INT(chunk->sequence),
            SQL_INT(store_time_ns(detail->store, ticks_to_ns(chunk->start_ticks))),
            SQL_INT(store_time_ns(detail->store, ticks_to_ns(chunk->end_ticks))),
            SQL_INT(chunk->first_iteration), SQL_INT(chunk->last_iteration), SQL_INT(near_stall),
            SQL_BLOB(bytes, size));
    store_submit(detail->store, job);
    free_chunk(chunk);
}

// Outside an iteration the state has no number, and the last one that began stands in.
static uint64_t latest_iteration(struct detail *detail, const struct loop_state *state) {
    detail->last_iteration = MAX(detail->last_iteration, MAX(state->iteration, state->polls));
    return detail->last_iteration;
}

// Readers know one origin, so a trace that goes on after a reboot has its times moved to that.
static struct loop_state on_trace_clock(const struct detail *detail, struct loop_state state) {
    const uint64_t shift_ticks =
        (uint64_t)((int64_t)store_clock_shift_ns(detail->store) >> TICK_SHIFT);
    state.ticks += shift_ticks;
    state.busy_since_ticks += state.busy_since_ticks ? shift_ticks : 0;
    state.iteration_start_ticks += shift_ticks;
    state.phase_start_ticks += shift_ticks;
    for (uint32_t i = 0; i < state_described_depth(&state); i++)
        state.open[i].start_ticks += shift_ticks;
    return state;
}

static void open_chunk(struct detail *detail, const struct loop_state *state, size_t capacity) {
    struct raw_chunk *chunk = g_new(struct raw_chunk, 1);
    const uint64_t latest = latest_iteration(detail, state);
    *chunk = (struct raw_chunk){.sequence = detail->next_sequence++,
                                .start_ticks = state->ticks,
                                .first_iteration = state->iteration ? state->iteration : latest,
                                .words = g_new(uint32_t, capacity),
                                .capacity = capacity};
    uint64_t operands[EVENT_MAX_OPERANDS];
    const struct loop_state stored = on_trace_clock(detail, *state);
    const struct event sync = {.kind = EVENT_SYNC,
                               .operands = operands,
                               .operand_count = state_to_operands(&stored, operands)};
    chunk->count = (size_t)(event_encode(chunk->words, &sync, 0) - chunk->words);
    detail->open = chunk;
}

size_t detail_reserve(struct detail *detail, const struct fold *fold) {
    const size_t max_words = store_chunk_words(detail->store);
    const bool full = detail->open && max_words - detail->open->count < EVENT_MAX_WORDS;
    if (full)
        detail_cut(detail, fold);
    if (!detail->open)
        open_chunk(detail, &fold->state, full ? max_words : FIRST_CAPACITY_WORDS);
    return max_words - detail->open->count;
}

void detail_append(struct detail *detail, const uint32_t *words, size_t count) {
    struct raw_chunk *chunk = detail->open;
    if (chunk->count + count > chunk->capacity) {
        chunk->capacity = MIN(2 * (chunk->count + count), CHUNK_MAX_WORDS);
        chunk->words = g_renew(uint32_t, chunk->words, chunk->capacity);
    }
    memcpy(chunk->words + chunk->count, words, count * sizeof *words);
    chunk->count += count;
}

static void drop_held(struct detail *detail, const struct loop_state *state, uint64_t now_ticks) {
    const uint64_t earliest_stall = state->busy_since_ticks ? state->busy_since_ticks : now_ticks;
    for (const struct raw_chunk *oldest; (oldest = g_queue_peek_head(&detail->held));) {
        const guint limit = oldest->end_ticks > earliest_stall ? MAX_HELD_CHUNKS : MAX_QUIET_CHUNKS;
        if (detail->held.length <= limit && oldest->end_ticks + NEAR_TICKS >= earliest_stall)
            return;
        free_chunk(g_queue_pop_head(&detail->held));
    }
}

void detail_cut(struct detail *detail, const struct fold *fold) {
    struct raw_chunk *chunk = g_steal_pointer(&detail->open);
    if (!chunk)
        return;
    chunk->end_ticks = fold->state.ticks;
    chunk->last_iteration = latest_iteration(detail, &fold->state);
    if (detail->near_chunks_left && chunk->start_ticks <= detail->near_until_ticks) {
        detail->near_chunks_left--;
        store_chunk(detail, chunk, true);
    } else if (detail->only_near_stalls) {
        g_queue_push_tail(&detail->held, chunk);
        drop_held(detail, &fold->state, fold->state.ticks);
    } else {
        store_chunk(detail, chunk, false);
    }
}

void detail_age(struct detail *detail, const struct fold *fold, uint64_t now_ticks) {
    if (detail->open && detail->open->start_ticks + MAX_AGE_TICKS <= now_ticks)
        detail_cut(detail, fold);
    drop_held(detail, &fold->state, now_ticks);
}

void detail_stall_begins(struct detail *detail, uint64_t start_ticks) {
    const uint64_t near_from_ticks = start_ticks - MIN(start_ticks, NEAR_TICKS);
    detail->near_until_ticks = UINT64_MAX;
    detail->near_chunks_left = MAX_CHUNKS_PER_STALL;
    for (struct raw_chunk *chunk; (chunk = g_queue_pop_head(&detail->held));) {
        if (chunk->end_ticks >= near_from_ticks)
            store_chunk(detail, chunk, true);
        else
            free_chunk(chunk);
    }
    if (detail->only_near_stalls)
        return;
    struct store_job *job = store_job_new(JOB_SUMMARY);
    JOB_SQL(job,
            "UPDATE chunks SET near_stall = 1 WHERE id IN (SELECT id FROM chunks WHERE loop = ?"
            " AND end_ns >= ? ORDER BY end_ns DESC LIMIT ?) AND +near_stall = 0",
            SQL_INT(detail->loop),
            SQL_INT(store_time_ns(detail->store, ticks_to_ns(near_from_ticks))),
            SQL_INT(MAX_HELD_CHUNKS));
    store_submit(detail->store, job);
}

void detail_stall_ends(struct detail *detail, uint64_t end_ticks) {
    detail->near_until_ticks = end_ticks + NEAR_TICKS;
    detail->near_chunks_left = MAX(detail->near_chunks_left, MAX_QUIET_CHUNKS);
}

void detail_release(struct detail *detail) {
    g_queue_clear_full(&detail->held, free_chunk);
    g_clear_pointer(&detail->open, free_chunk);
}
