#include "viewer/scan.h"

#include "schemas/chunk.h"

// Words are folded a batch at a time, so that the items stay in the cache until they are read.
enum {
    BATCH_WORDS = 128,
    ID_COUNT_BITS = 24,
    // An event gives a slice, itself, a job or gap, an iteration and the spans that it closes.
    MAX_ITEMS = BATCH_WORDS * 8 + 2 * STATE_MAX_DEPTH + 16,
};

#define SELECT_CHUNK "SELECT id, end_ns, sequence, start_ns, first_iteration FROM chunks "

struct scan {
    struct trace *trace;
    struct chunk_codec *codec;
    int64_t loop, only_chunk;
    struct scan_range range;
    unsigned types;
    uint64_t origin_ns, chunks_read;
    struct {
        int64_t id, end_ns, sequence;
    } chunk;            // The latest one read.
    uint32_t counts[8]; // Of the items of each type so far in it.
    const uint32_t *at, *end;
    bool done, in_gap;
    struct scan_gap gap; // Open until the next chunk says when it ends.
    struct fold fold;
    size_t item_count, next_item;
    struct scan_item items[MAX_ITEMS];
};

static inline uint64_t trace_time(const struct scan *scan, uint64_t source_ns) {
    return source_ns > scan->origin_ns ? source_ns - scan->origin_ns : 0;
}

static inline uint64_t time_now(const struct scan *scan) {
    return trace_time(scan, ticks_to_ns(scan->fold.state.ticks));
}

static inline bool in_range(const struct scan *scan, uint64_t start_ns, uint64_t end_ns,
                            uint64_t iteration) {
    return end_ns >= scan->range.from_ns && start_ns <= scan->range.to_ns &&
           iteration >= scan->range.first_iteration && iteration <= scan->range.last_iteration;
}

// Items are numbered within their chunk whether or not they are in range.
static inline void count_item(struct scan *scan, enum scan_type type) {
    scan->counts[__builtin_ctz(type)]++;
}

static inline struct scan_item *add_item(struct scan *scan, enum scan_type type) {
    // Only a damaged chunk can close so many spans at once; its last items are then lost.
    struct scan_item *item = &scan->items[MIN(scan->item_count, MAX_ITEMS - 1)];
    scan->item_count = MIN(scan->item_count + 1, MAX_ITEMS);
    item->type = type;
    item->id = (uint64_t)scan->chunk.id << ID_COUNT_BITS | scan->counts[__builtin_ctz(type)];
    return item;
}

static void open_gap(struct scan *scan, enum gap_reason reason, uint64_t start_ns, uint64_t lost) {
    if (!scan->in_gap)
        scan->gap = (struct scan_gap){.reason = reason, .start_ns = start_ns};
    scan->gap.lost_events += lost;
    scan->in_gap = true;
}

static void close_gap(struct scan *scan, uint64_t end_ns, uint64_t next_iteration) {
    count_item(scan, SCAN_GAP);
    scan->gap.end_ns = MAX(end_ns, scan->gap.start_ns);
    if (scan->in_gap && scan->types & SCAN_GAP && scan->gap.end_ns >= scan->range.from_ns &&
        scan->gap.start_ns <= scan->range.to_ns && next_iteration >= scan->range.first_iteration)
        add_item(scan, SCAN_GAP)->gap = scan->gap;
    scan->in_gap = false;
}

FOLD_INLINE void on_elapse(void *context, const struct fold *fold, uint64_t to_ticks) {
    struct scan *scan = context;
    if (!(scan->types & SCAN_SLICE))
        return;
    const struct loop_state *state = &fold->state;
    struct scan_slice slice = {time_now(scan),   trace_time(scan, ticks_to_ns(to_ticks)),
                               state->iteration, fold->activity,
                               fold->phase,      fold->queue};
    for (uint32_t i = 0; i < state_described_depth(state); i++)
        slice.in_gc |= open_span_kind(&state->open[i]) == EVENT_GC;
    count_item(scan, SCAN_SLICE);
    if (in_range(scan, slice.start_ns, slice.end_ns, slice.iteration))
        add_item(scan, SCAN_SLICE)->slice = slice;
}

static uint64_t time_of_job_step(const struct scan *scan, const struct event *event,
                                 enum job_operand step) {
    const uint64_t ticks = scan->fold.state.ticks;
    const uint64_t ago = step < event->operand_count ? event->operands[step] : 0;
    return trace_time(scan, ticks_to_ns(ticks - MIN(ago, ticks)));
}

static void add_job(struct scan *scan, const struct event *event) {
    struct scan_job job = {.kind = (enum job_kind)(event->argument >> JOB_KIND_SHIFT),
                           .detail = event->argument % SITE_COUNT,
                           .timed = event->operand_count >= JOB_OPERANDS,
                           .queued_ns = time_of_job_step(scan, event, JOB_QUEUED_AGO),
                           .delivered_ns = time_now(scan),
                           .iteration = scan->fold.state.iteration};
    if (job.timed) {
        job.lane = (uint32_t)event->operands[JOB_LANE];
        job.started_ns = MAX(job.queued_ns, time_of_job_step(scan, event, JOB_STARTED_AGO));
        job.finished_ns = MAX(job.started_ns, time_of_job_step(scan, event, JOB_FINISHED_AGO));
    }
    count_item(scan, SCAN_JOB);
    if (job.kind < JOB_KIND_COUNT && in_range(scan, job.queued_ns, job.delivered_ns, job.iteration))
        add_item(scan, SCAN_JOB)->job = job;
}

FOLD_INLINE void on_loss(void *context, const struct fold *fold, const struct event *event) {
    if (event->kind == EVENT_GAP && fold->synced)
        open_gap(context, GAP_LOST, time_now(context), event_count(event));
}

FOLD_INLINE void on_event(void *context, const struct fold *fold, const struct event *event) {
    struct scan *scan = context;
    if (!fold->synced)
        return;
    const uint64_t now_ns = time_now(scan);
    count_item(scan, SCAN_EVENT);
    if (event->kind == EVENT_JOB && scan->types & SCAN_JOB)
        add_job(scan, event);
    on_loss(scan, fold, event);
    if (scan->types & SCAN_EVENT && in_range(scan, now_ns, now_ns, fold->state.iteration))
        add_item(scan, SCAN_EVENT)->event = (struct scan_event){
            now_ns, fold->state.iteration, fold->phase, fold->queue, fold->state.depth, *event};
}

FOLD_INLINE void on_span(void *context, const struct fold *, const struct span *span) {
    struct scan *scan = context;
    if (!(scan->types & SCAN_SPAN))
        return;
    const uint64_t start_ns = trace_time(scan, span->start_ns);
    const uint64_t end_ns = trace_time(scan, span->end_ns);
    const bool empty_phase = span->type == SPAN_PHASE && start_ns == end_ns && !span->iteration;
    count_item(scan, SCAN_SPAN);
    if (empty_phase || !in_range(scan, start_ns, end_ns, span->iteration))
        return;
    struct span *copy = &add_item(scan, SCAN_SPAN)->span;
    *copy = *span;
    copy->start_ns = start_ns;
    copy->end_ns = end_ns;
}

FOLD_INLINE void on_iteration(void *context, const struct fold *,
                              const struct iteration *iteration) {
    struct scan *scan = context;
    if (!(scan->types & SCAN_ITERATION))
        return;
    const uint64_t start_ns = trace_time(scan, iteration->start_ns);
    const uint64_t end_ns = trace_time(scan, iteration->end_ns);
    count_item(scan, SCAN_ITERATION);
    if (!in_range(scan, start_ns, end_ns, iteration->number))
        return;
    struct iteration *copy = &add_item(scan, SCAN_ITERATION)->iteration;
    *copy = *iteration;
    copy->start_ns = start_ns;
    copy->end_ns = end_ns;
}

static const struct fold_sink sink = {on_elapse, on_event, on_span, on_iteration, nullptr};
// The same with less to do, for the scans that are often long.
static const struct fold_sink iteration_sink = {.event = on_loss, .iteration = on_iteration};
static const struct fold_sink span_sink = {.event = on_loss, .span = on_span};

static void finish_open_spans(struct scan *scan) {
    fold_finish(&scan->fold, &sink, scan);
}

// A batch ends with a whole event. The fold keeps one payload, so where events are wanted, the
// first that has one ends the batch.
static const uint32_t *end_of_batch(const struct scan *scan) {
    const uint32_t *limit = scan->at + MIN(BATCH_WORDS, scan->end - scan->at) - 1;
    const uint32_t *last = scan->types & SCAN_EVENT ? scan->at : limit;
    while (last < limit && *last >> KIND_SHIFT > WORD_SKIP)
        last++;
    while (last + 1 < scan->end && *last >> KIND_SHIFT <= WORD_SKIP)
        last++;
    return last + 1;
}

// Nothing that is still open, or still to come, can be in the range.
static bool is_past_range(const struct scan *scan) {
    const struct loop_state *state = &scan->fold.state;
    uint64_t oldest_ticks = state->ticks;
    if (scan->types & SCAN_SPAN)
        oldest_ticks = state->phase_start_ticks;
    if (scan->types & SCAN_ITERATION && state->iteration)
        oldest_ticks = MIN(oldest_ticks, state->iteration_start_ticks);
    const uint64_t earliest_iteration = state->iteration ? state->iteration : state->polls + 1;
    return trace_time(scan, ticks_to_ns(oldest_ticks)) > scan->range.to_ns ||
           (earliest_iteration > scan->range.last_iteration && scan->range.first_iteration > 0);
}

static void fold_batch(struct scan *scan) {
    const uint32_t *end = end_of_batch(scan);
    const unsigned folded = scan->types & ~(unsigned)(SCAN_GAP | SCAN_CHUNK);
    if (folded == SCAN_ITERATION)
        scan->at = fold_words(&scan->fold, scan->at, end, &iteration_sink, scan);
    else if (folded == SCAN_SPAN)
        scan->at = fold_words(&scan->fold, scan->at, end, &span_sink, scan);
    else
        scan->at = fold_words(&scan->fold, scan->at, end, &sink, scan);
    scan->done = scan->fold.synced && is_past_range(scan);
}

// A chunk is larger than a query may give. NULL if it is damaged.
static const uint32_t *read_words(struct scan *scan, size_t *count) {
    sqlite3_blob *blob = nullptr;
    int status = sqlite3_blob_open(trace_database(scan->trace), "main", "chunks", "words",
                                   scan->chunk.id, false, &blob);
    const int size = sqlite3_blob_bytes(blob);
    g_autofree void *bytes = size <= CHUNK_MAX_BYTES ? g_malloc((size_t)size) : nullptr;
    if (bytes)
        status = sqlite3_blob_read(blob, bytes, size, 0);
    if (status != SQLITE_OK && status != SQLITE_ERROR) // The latter is for a value that is no blob.
        trace_read_failed(scan->trace);
    sqlite3_blob_close(blob);
    return bytes && status == SQLITE_OK ? chunk_decode(scan->codec, bytes, (size_t)size, count)
                                        : nullptr;
}

static void take_chunk(struct scan *scan, const struct row *row) {
    const uint64_t start_ns = row_count(row, 3);
    const int64_t sequence = (int64_t)row_count(row, 2);
    if (scan->chunks_read && sequence != scan->chunk.sequence + 1) {
        finish_open_spans(scan);
        open_gap(scan, GAP_DROPPED, (uint64_t)scan->chunk.end_ns, 0);
    }
    scan->chunks_read++;
    scan->chunk.id = row_int(row, 0);
    scan->chunk.end_ns = (int64_t)row_count(row, 1);
    scan->chunk.sequence = sequence;
    memset(scan->counts, 0, sizeof scan->counts);
    if (scan->types & SCAN_CHUNK)
        add_item(scan, SCAN_CHUNK)->reached_ns = row_count(row, 1);
    size_t count = 0;
    scan->at = read_words(scan, &count);
    scan->end = scan->at ? scan->at + count : nullptr;
    if (scan->at) {
        close_gap(scan, start_ns, row_count(row, 4));
    } else {
        finish_open_spans(scan);
        open_gap(scan, GAP_DAMAGED, start_ns, 0);
    }
}

static int64_t as_parameter(uint64_t value) {
    return (int64_t)MIN(value, INT64_MAX);
}

// The end of the first chunk to read. An iteration's sums need the chunk where it began.
static int64_t find_first_end_ns(const struct scan *scan) {
    int64_t end_ns = as_parameter(scan->range.from_ns);
    int64_t iteration = as_parameter(scan->range.first_iteration);
    if (scan->types & SCAN_ITERATION && end_ns > 0) {
        TRACE_ROWS (row, scan->trace,
                    "SELECT first_iteration FROM chunks WHERE loop = ?1 AND end_ns >= ?2 "
                    "ORDER BY end_ns, sequence LIMIT 1",
                    scan->loop, end_ns) {
            iteration = MAX(iteration, row_int(&row, 0));
            end_ns = 0;
        }
    }
    if (iteration <= 0)
        return end_ns;
    TRACE_ROWS (row, scan->trace,
                "SELECT end_ns FROM chunks WHERE loop = ?1 AND last_iteration >= ?2 "
                "ORDER BY last_iteration, sequence LIMIT 1",
                scan->loop, iteration)
        return MAX(end_ns, row_int(&row, 0));
    return INT64_MAX;
}

// Detail before the first chunk read may have been dropped, and so may all of it.
static void find_dropped_before(struct scan *scan, int64_t first_end_ns, int64_t sequence) {
    const struct loop *loop = trace_loop(scan->trace, scan->loop);
    if (!(scan->types & SCAN_GAP) || !loop || !trace_info(scan->trace)->dropped_chunks)
        return;
    int64_t previous = -1;
    uint64_t start_ns = loop->start_ns;
    TRACE_ROWS (row, scan->trace,
                "SELECT sequence, end_ns FROM chunks WHERE loop = ?1 AND end_ns < ?2 "
                "ORDER BY end_ns DESC, sequence DESC LIMIT 1",
                scan->loop, first_end_ns) {
        previous = (int64_t)row_count(&row, 0);
        start_ns = row_count(&row, 1);
    }
    if (sequence != previous + 1 && start_ns < loop->end_ns)
        open_gap(scan, GAP_DROPPED, start_ns, 0);
}

static bool read_first_chunk(struct scan *scan) {
    const int64_t end_ns = find_first_end_ns(scan);
    TRACE_ROWS (row, scan->trace,
                SELECT_CHUNK "WHERE loop = ?1 AND end_ns >= ?2 ORDER BY end_ns, sequence LIMIT 1",
                scan->loop, end_ns) {
        find_dropped_before(scan, end_ns, row_int(&row, 2));
        take_chunk(scan, &row);
        return true;
    }
    find_dropped_before(scan, end_ns, -1);
    return false;
}

static bool read_next_chunk(struct scan *scan) {
    TRACE_ROWS (row, scan->trace,
                SELECT_CHUNK "WHERE loop = ?1 AND (end_ns, sequence) > (?2, ?3) "
                             "ORDER BY end_ns, sequence LIMIT 1",
                scan->loop, scan->chunk.end_ns, scan->chunk.sequence) {
        if ((int64_t)row_count(&row, 2) <= scan->chunk.sequence) {
            trace_damaged(scan->trace, "its chunks are out of order");
            return false;
        }
        take_chunk(scan, &row);
        return true;
    }
    find_dropped_before(scan, INT64_MAX, -1);
    return false;
}

static void read_only_chunk(struct scan *scan) {
    scan->done = true;
    if (scan->chunks_read)
        return;
    TRACE_ROWS (row, scan->trace, SELECT_CHUNK "WHERE id = ?1", scan->only_chunk) {
        take_chunk(scan, &row);
        scan->done = false;
    }
}

static void read_chunk(struct scan *scan) {
    if (scan->only_chunk) {
        read_only_chunk(scan);
        if (scan->done)
            close_gap(scan, (uint64_t)scan->chunk.end_ns, UINT64_MAX);
    } else if (!(scan->chunks_read ? read_next_chunk(scan) : read_first_chunk(scan))) {
        const struct loop *loop = trace_loop(scan->trace, scan->loop);
        finish_open_spans(scan);
        close_gap(scan, loop ? loop->end_ns : 0, loop ? loop->iterations : 0);
        scan->done = true;
    }
}

static bool refill(struct scan *scan) {
    scan->item_count = scan->next_item = 0;
    while (!scan->item_count && !scan->done) {
        if (scan->at != scan->end)
            fold_batch(scan);
        else
            read_chunk(scan);
    }
    return scan->item_count > 0;
}

const struct scan_item *scan_next(struct scan *scan) {
    if (scan->next_item == scan->item_count && !refill(scan))
        return nullptr;
    return &scan->items[scan->next_item++];
}

struct scan *scan_open(struct trace *trace, int64_t loop, struct scan_range range, unsigned types) {
    struct scan *scan = g_malloc(sizeof *scan);
    memset(scan, 0, offsetof(struct scan, items));
    scan->trace = trace;
    scan->codec = chunk_codec_open();
    scan->loop = loop;
    scan->range = range;
    scan->types = types;
    scan->origin_ns = trace_info(trace)->origin_ns;
    return scan;
}

struct scan *scan_open_chunk(struct trace *trace, int64_t chunk, unsigned types) {
    struct scan *scan = scan_open(trace, 0, scan_everything(), types);
    scan->only_chunk = chunk;
    return scan;
}

void scan_close(struct scan *scan) {
    if (scan)
        chunk_codec_close(scan->codec);
    g_free(scan);
}

uint64_t scan_chunks_read(const struct scan *scan) {
    return scan->chunks_read;
}
