#include "viewer/tui/landmarks.h"

#include "schemas/trace_format.h"

enum {
    ALWAYS_NOTABLE = BUSIEST_PER_SECOND, // So that even a healthy run has something to look at.
    MAX_BUSIEST = 10000,                 // Stalls get their rows however many there are.
    MAX_EXACT_PLACES = 8, // Placing a stall that is in no iteration exactly costs a chunk.
};

guint count_below(const GArray *array, size_t offset, uint64_t value) {
    const size_t size = g_array_get_element_size((GArray *)array);
    guint low = 0, high = array->len;
    while (low < high) {
        const guint middle = low + (high - low) / 2;
        uint64_t key;
        memcpy(&key, array->data + middle * size + offset, sizeof key);
        if (key < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Slow iterations are keyed by number, and their times rise with it.
static uint64_t slow_iteration_before(struct trace *trace, int64_t loop, uint64_t time_ns,
                                      uint64_t *end_ns) {
    uint64_t found = 0, low = 1, high = INT64_MAX;
    while (low <= high) {
        const uint64_t middle = low + (high - low) / 2;
        uint64_t next_high = 0, next_low = middle + 1;
        TRACE_ROWS (row, trace,
                    "SELECT number, start_ns, end_ns FROM slow_iterations "
                    "WHERE loop = ?1 AND number <= ?2 ORDER BY number DESC LIMIT 1",
                    loop, (int64_t)middle) {
            if (row_count(&row, 1) > time_ns) {
                next_high = MAX(MIN(row_count(&row, 0), middle), 1);
            } else {
                found = row_count(&row, 0);
                *end_ns = row_count(&row, 2);
            }
        }
        if (next_high)
            high = next_high - 1;
        else
            low = next_low;
    }
    return found;
}

static uint64_t iteration_in_detail(struct trace *trace, int64_t chunk, uint64_t time_ns) {
    uint64_t number = 0;
    struct scan *scan = scan_open_chunk(trace, chunk, SCAN_SLICE);
    for (const struct scan_item *item; (item = scan_next(scan)) && item->slice.start_ns <= time_ns;)
        number = MAX(number, item->slice.iteration);
    scan_close(scan);
    return number;
}

uint64_t iteration_at(struct trace *trace, const struct loop *loop, uint64_t time_ns, bool exact) {
    uint64_t end_ns = 0, number = 0;
    if (exact)
        number = slow_iteration_before(trace, loop->id, time_ns, &end_ns);
    if (time_ns < end_ns)
        return number;
    TRACE_ROWS (row, trace,
                "SELECT last_iteration FROM chunks WHERE loop = ?1 AND end_ns <= ?2 "
                "ORDER BY end_ns DESC, sequence DESC LIMIT 1",
                loop->id, (int64_t)time_ns)
        number = MAX(number, row_count(&row, 0));
    TRACE_ROWS (row, trace,
                "SELECT id, start_ns FROM chunks WHERE loop = ?1 AND end_ns > ?2 "
                "ORDER BY end_ns, sequence LIMIT 1",
                loop->id, (int64_t)time_ns) {
        if (exact && row_count(&row, 1) <= time_ns) {
            const uint64_t seen = iteration_in_detail(trace, row_int(&row, 0), time_ns);
            number = MAX(number, seen);
        }
    }
    return number;
}

static void note_iteration(struct landmarks *marks, uint64_t number) {
    if (number) {
        marks->first_iteration = MIN(marks->first_iteration, number);
        marks->last_iteration = MAX(marks->last_iteration, number);
    }
}

static void load_stalls(struct landmarks *marks, struct trace *trace, const struct loop *loop) {
    uint64_t latest = 0, placed = 0;
    TRACE_ROWS (row, trace,
                "SELECT id, start_ns, duration_ns, iteration, phase = 'startup', ongoing "
                "FROM stalls WHERE loop = ?1 ORDER BY start_ns",
                loop->id) {
        struct stall_mark mark = {.id = row_int(&row, 0),
                                  .start_ns = row_count(&row, 1),
                                  .iteration = row_count(&row, 3),
                                  .startup = row_int(&row, 4),
                                  .ongoing = row_int(&row, 5)};
        mark.end_ns = mark.start_ns + row_count(&row, 2);
        mark.in_iteration = mark.iteration && !mark.startup;
        if (mark.startup)
            mark.iteration = 0;
        else if (!mark.in_iteration)
            mark.iteration = iteration_at(trace, loop, mark.start_ns, placed++ < MAX_EXACT_PLACES);
        latest = mark.iteration = MAX(mark.iteration, latest);
        note_iteration(marks, mark.iteration);
        marks->stall_count += !mark.startup;
        marks->blocked_ns += mark.startup ? 0 : mark.end_ns - mark.start_ns;
        g_array_append_val(marks->stalls, mark);
    }
}

static void load_busiest(struct landmarks *marks, struct trace *trace, const struct loop *loop) {
    TRACE_ROWS (row, trace,
                "SELECT number, busy_ns FROM slow_iterations WHERE loop = ?1 AND number > 0 "
                "ORDER BY busy_ns DESC LIMIT ?2",
                loop->id, MAX_BUSIEST) {
        const struct busy_mark mark = {row_count(&row, 0), row_count(&row, 1)};
        g_array_append_val(marks->busiest, mark);
    }
    const struct busy_mark *busiest = (const void *)marks->busiest->data;
    const guint count = marks->busiest->len;
    marks->notable_ns = notable_iteration_ns(trace_info(trace)->stall_threshold_ns);
    if (count == MAX_BUSIEST)
        marks->notable_ns = MAX(marks->notable_ns, busiest[count - 1].busy_ns + 1);
    else if (count > 0 && marks->stall_count == 0)
        marks->notable_ns = MIN(marks->notable_ns, busiest[MIN(count, ALWAYS_NOTABLE) - 1].busy_ns);
    TRACE_ROWS (row, trace,
                "SELECT (SELECT min(number) FROM slow_iterations WHERE loop = ?1), "
                "(SELECT max(number) FROM slow_iterations WHERE loop = ?1)",
                loop->id) {
        note_iteration(marks, row_count(&row, 0));
        note_iteration(marks, row_count(&row, 1));
    }
}

// Notes a chunk's iterations, which its index lacks, and returns the first or the last.
static uint64_t chunk_iteration(struct landmarks *marks, struct trace *trace, int64_t chunk,
                                bool last) {
    TRACE_ROWS (row, trace, "SELECT first_iteration, last_iteration FROM chunks WHERE id = ?1",
                chunk) {
        note_iteration(marks, MAX(row_count(&row, 0), row_count(&row, 1) > 0));
        note_iteration(marks, row_count(&row, 1));
        return row_count(&row, last);
    }
    return 0;
}

static void add_gap(struct landmarks *marks, struct gap_mark gap) {
    const guint count = marks->gaps->len;
    gap.after = MAX(gap.after, count ? gap_mark_at(marks, count - 1)->before : 0);
    gap.before = MAX(gap.before, gap.after);
    g_array_append_val(marks->gaps, gap);
}

static void load_gaps(struct landmarks *marks, struct trace *trace, const struct loop *loop) {
    uint64_t next_sequence = 0, reached_ns = loop->start_ns;
    int64_t previous = 0;
    TRACE_ROWS (row, trace,
                "SELECT id, sequence, start_ns, end_ns FROM chunks WHERE loop = ?1 "
                "ORDER BY end_ns, sequence",
                loop->id) {
        const int64_t chunk = row_int(&row, 0);
        const uint64_t start_ns = MAX(row_count(&row, 2), reached_ns);
        const bool dropped = row_count(&row, 1) != next_sequence;
        if (dropped || (loop->lost_events && previous && start_ns > reached_ns))
            add_gap(marks, (struct gap_mark){dropped ? GAP_DROPPED : GAP_LOST, reached_ns, start_ns,
                                             chunk_iteration(marks, trace, previous, true),
                                             chunk_iteration(marks, trace, chunk, false)});
        else if (!previous)
            chunk_iteration(marks, trace, chunk, false);
        previous = chunk;
        next_sequence = row_count(&row, 1) + 1;
        reached_ns = MAX(row_count(&row, 3), start_ns);
    }
    const uint64_t last_seen = chunk_iteration(marks, trace, previous, true);
    marks->last_iteration = MAX(marks->last_iteration, loop->iterations);
    const struct trace_info *info = trace_info(trace);
    const bool may_lack_end = !info->complete || info->dropped_chunks || !previous;
    if (loop->end_ns > reached_ns && (may_lack_end || last_seen < marks->last_iteration))
        add_gap(marks, (struct gap_mark){GAP_DROPPED, reached_ns, loop->end_ns, last_seen,
                                         marks->last_iteration + 1});
}

void landmarks_load(struct landmarks *marks, struct trace *trace, const struct loop *loop) {
    landmarks_clear(marks);
    *marks = (struct landmarks){.stalls = g_array_new(FALSE, FALSE, sizeof(struct stall_mark)),
                                .busiest = g_array_new(FALSE, FALSE, sizeof(struct busy_mark)),
                                .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap_mark)),
                                .first_iteration = UINT64_MAX};
    load_stalls(marks, trace, loop);
    load_busiest(marks, trace, loop);
    load_gaps(marks, trace, loop);
    // A loop that was joined late, as `recover` joins it, does not begin with iteration 1.
    const uint64_t counted_from = marks->last_iteration - loop->iterations + 1;
    marks->first_iteration = MIN(marks->first_iteration, counted_from);
}

void landmarks_clear(struct landmarks *marks) {
    g_clear_pointer(&marks->stalls, g_array_unref);
    g_clear_pointer(&marks->busiest, g_array_unref);
    g_clear_pointer(&marks->gaps, g_array_unref);
}

guint first_stall_ending_after(const struct landmarks *marks, uint64_t time_ns) {
    return count_below(marks->stalls, offsetof(struct stall_mark, end_ns), time_ns + 1);
}

const struct stall_mark *longer_stall(const struct stall_mark *best,
                                      const struct stall_mark *mark) {
    return !best || mark->end_ns - mark->start_ns > best->end_ns - best->start_ns ? mark : best;
}

const struct stall_mark *longest_stall_in(const struct landmarks *marks, uint64_t iteration) {
    const struct stall_mark *best = nullptr;
    for (guint i = count_below(marks->stalls, offsetof(struct stall_mark, iteration), iteration);
         i < marks->stalls->len && stall_mark_at(marks, i)->iteration == iteration; i++) {
        if (stall_mark_at(marks, i)->in_iteration)
            best = longer_stall(best, stall_mark_at(marks, i));
    }
    return best;
}

const struct stall_mark *worst_stall(const struct landmarks *marks) {
    const struct stall_mark *best = nullptr;
    for (guint i = 0; i < marks->stalls->len; i++) {
        if (!stall_mark_at(marks, i)->startup)
            best = longer_stall(best, stall_mark_at(marks, i));
    }
    return best;
}

const struct gap_mark *gap_around(const struct landmarks *marks, uint64_t iteration) {
    const guint index = count_below(marks->gaps, offsetof(struct gap_mark, before), iteration + 1);
    return index < marks->gaps->len && gap_mark_at(marks, index)->after < iteration
               ? gap_mark_at(marks, index)
               : nullptr;
}
