#include "viewer/tui/overview.h"

#include "schemas/trace_format.h"

enum { MAX_SHARPENING_CHUNKS = 64 };

static void add_busy(struct axis axis, struct overview_column *columns, uint64_t start_ns,
                     uint64_t end_ns, double share, bool lost) {
    const int last = axis_last_column(axis, start_ns, end_ns);
    for (int i = axis_column(axis, start_ns); i <= last; i++) {
        columns[i].busy_ns +=
            (uint64_t)(share * (double)axis_overlap_ns(axis, i, start_ns, end_ns));
        columns[i].lost |= lost;
    }
}

// Adds the slots of one scale, up to `to_ns`. Returns the time from which that scale is there.
static uint64_t add_rollups(struct trace *trace, const struct loop *loop, struct axis axis,
                            int64_t scale_ns, uint64_t to_ns, struct overview_column *columns) {
    TRACE_ROWS (row, trace,
                "SELECT start_ns, busy_ns, lost_events FROM rollups "
                "WHERE loop = ?1 AND scale_ns = ?2 AND start_ns > ?3 AND start_ns < ?4",
                loop->id, scale_ns, (int64_t)axis.window.from_ns - scale_ns, (int64_t)to_ns) {
        const uint64_t slot_ns = row_count(&row, 0), slot_end_ns = slot_ns + (uint64_t)scale_ns;
        const struct window slot =
            window_of(MAX(slot_ns, loop->start_ns), MIN(slot_end_ns, loop->end_ns));
        const double share = (double)row_count(&row, 1) / (double)window_ns(slot);
        add_busy(axis, columns, slot.from_ns, MIN(slot.to_ns, to_ns), MIN(share, 1),
                 row_count(&row, 2) > 0);
    }
    TRACE_ROWS (row, trace,
                "SELECT start_ns FROM rollups WHERE loop = ?1 AND scale_ns = ?2 "
                "ORDER BY start_ns LIMIT 1",
                loop->id, scale_ns)
        return MIN(row_count(&row, 0), to_ns);
    return to_ns;
}

static uint64_t column_ns(struct axis axis) {
    return window_ns(axis.window) / (uint64_t)axis.columns;
}

void overview_read_rollups(struct trace *trace, int64_t id, struct axis axis,
                           struct overview_column *columns) {
    const struct loop *loop = trace_loop(trace, id);
    int level = ROLLUP_SCALE_COUNT - 1;
    while (level > 0 && (uint64_t)rollup_scale_ns(level) > column_ns(axis))
        level--;
    // The size cap takes the oldest fine slots first, and coarser ones stand in for them.
    uint64_t to_ns = axis.window.to_ns;
    for (; loop && level < ROLLUP_SCALE_COUNT; level++) {
        to_ns = add_rollups(trace, loop, axis, rollup_scale_ns(level), to_ns, columns);
        if (to_ns <= MAX(axis.window.from_ns, loop->start_ns))
            break;
    }
}

static bool has_stall(const struct landmarks *marks, struct axis axis, int column) {
    guint index = first_stall_ending_after(marks, axis_time_ns(axis, column));
    index += index < marks->stalls->len && stall_mark_at(marks, index)->startup;
    return index < marks->stalls->len &&
           stall_mark_at(marks, index)->start_ns < axis_time_ns(axis, column + 1);
}

static bool is_worth_sharpening(const struct model *model, struct axis axis) {
    if (column_ns(axis) >= 2 * (uint64_t)rollup_scale_ns(0))
        return false;
    TRACE_ROWS (row, model->trace,
                "SELECT start_ns FROM chunks WHERE loop = ?1 AND end_ns >= ?2 "
                "ORDER BY end_ns, sequence LIMIT 1 OFFSET ?3",
                model->loop.id, (int64_t)axis.window.from_ns, MAX_SHARPENING_CHUNKS)
        return row_count(&row, 0) >= axis.window.to_ns;
    return true;
}

static void start(struct overview *overview, const struct model *model, struct axis axis) {
    overview_clear(overview);
    overview->axis = axis;
    overview->edition = model->edition;
    overview->columns = g_new0(struct overview_column, (size_t)axis.columns);
    overview_read_rollups(model->trace, model->loop.id, axis, overview->columns);
    if (!is_worth_sharpening(model, axis))
        return;
    overview->exact_ns = g_new0(uint64_t, (size_t)axis.columns);
    reading_start(&overview->reading, model->trace, model->loop.id,
                  scan_times(axis.window.from_ns, axis.window.to_ns), SCAN_SLICE);
}

static void add_slice(struct overview *overview, const struct scan_slice *slice) {
    const struct axis axis = overview->axis;
    if (slice->activity != ACTIVITY_BUSY)
        return;
    const int last = axis_last_column(axis, slice->start_ns, slice->end_ns);
    for (int i = axis_column(axis, slice->start_ns); i <= last; i++)
        overview->exact_ns[i] += axis_overlap_ns(axis, i, slice->start_ns, slice->end_ns);
}

// Columns without detail keep their rollups, as do stalls outside uv_run, which have no events.
static void take_exact(struct overview *overview, const struct landmarks *marks) {
    const struct axis axis = overview->axis;
    for (int i = 0; i < axis.columns; i++) {
        const uint64_t from_ns = axis_time_ns(axis, i), to_ns = axis_time_ns(axis, i + 1);
        const guint gap = count_below(marks->gaps, offsetof(struct gap_mark, end_ns), from_ns + 1);
        const bool in_gap = gap < marks->gaps->len && gap_mark_at(marks, gap)->start_ns < to_ns;
        if (!in_gap && !(has_stall(marks, axis, i) && !overview->exact_ns[i]))
            overview->columns[i].busy_ns = overview->exact_ns[i];
    }
    g_clear_pointer(&overview->exact_ns, g_free);
}

void overview_follow(struct overview *overview, const struct model *model, struct area area) {
    const struct axis axis = {model->window, area.x, MAX(area.width, 1)};
    if (overview->edition != model->edition || !axis_equal(overview->axis, axis))
        start(overview, model, axis);
}

bool overview_work(struct overview *overview, const struct model *model, uint64_t deadline_ns) {
    for (const struct scan_item *item; (item = reading_next(&overview->reading, deadline_ns));)
        add_slice(overview, &item->slice);
    if (!overview->reading.scan && overview->exact_ns)
        take_exact(overview, &model->marks);
    return overview->reading.scan != nullptr;
}

void draw_gaps(struct canvas *canvas, const struct model *model, struct axis axis, int y) {
    const struct landmarks *marks = &model->marks;
    for (int i = 0; i < axis.columns; i++) {
        const uint64_t time_ns = (axis_time_ns(axis, i) + axis_time_ns(axis, i + 1)) / 2;
        const guint gap = count_below(marks->gaps, offsetof(struct gap_mark, end_ns), time_ns + 1);
        if (gap < marks->gaps->len && gap_mark_at(marks, gap)->start_ns <= time_ns)
            canvas_text(canvas, axis.x + i, y, 1, INK_DIM, "╌");
    }
}

static void draw_selection(struct canvas *canvas, const struct model *model, struct axis axis,
                           int y) {
    const struct subject *subject = &model->subject;
    const struct window time = subject_focus(subject);
    if (!subject->placed)
        return;
    const char *glyph = time.to_ns <= axis.window.from_ns   ? "◂"
                        : time.from_ns >= axis.window.to_ns ? "▸"
                                                            : "▲";
    const int first = axis_column(axis, time.from_ns);
    const int last = axis_last_column(axis, time.from_ns, time.to_ns);
    if (last > first + 1)
        canvas_fill(canvas, axis.x + first, y, last - first + 1, INK_STRONG, "━");
    canvas_text(canvas, axis.x + (first + last) / 2, y, 1, INK_STRONG, glyph);
}

void draw_marks(struct canvas *canvas, const struct model *model, struct axis axis, int y) {
    draw_gaps(canvas, model, axis, y);
    for (int i = 0; i < axis.columns; i++) {
        if (has_stall(&model->marks, axis, i))
            canvas_text(canvas, axis.x + i, y, 1, INK_BAD, "!");
    }
    draw_selection(canvas, model, axis, y);
}

void overview_draw(const struct overview *overview, const struct model *model,
                   struct canvas *canvas, struct area area) {
    const struct axis axis = overview->axis;
    const int ruler_y = cut_bottom(&area, 1).y, marks_y = cut_bottom(&area, 1).y;
    draw_marks(canvas, model, axis, marks_y);
    for (int i = 0; i < axis.columns; i++) {
        const struct overview_column *column = &overview->columns[i];
        const uint64_t width_ns = axis_time_ns(axis, i + 1) - axis_time_ns(axis, i);
        draw_level(canvas, area, i, (double)column->busy_ns / (double)MAX(width_ns, 1),
                   has_stall(&model->marks, axis, i) ? INK_BAD : INK_LOCATION);
        if (column->lost)
            canvas_text(canvas, axis.x + i, marks_y, 1, INK_WARNING, "×");
    }
    axis_draw(canvas, axis, ruler_y, 0);
}

// A column may stand for minutes, so the longest stall in it is what the click means.
void overview_click(const struct overview *overview, struct model *model, int x) {
    const struct axis axis = overview->axis;
    const struct landmarks *marks = &model->marks;
    const int column = CLAMP(x - axis.x, 0, axis.columns - 1);
    const uint64_t from_ns = axis_time_ns(axis, column), to_ns = axis_time_ns(axis, column + 1);
    const struct stall_mark *best = nullptr;
    for (guint i = first_stall_ending_after(marks, from_ns);
         i < marks->stalls->len && stall_mark_at(marks, i)->start_ns < to_ns; i++)
        best = longer_stall(best, stall_mark_at(marks, i));
    if (best)
        model_select(model, stall_target(best));
    else
        model_select_time(model, from_ns + (to_ns - from_ns) / 2);
}

void overview_clear(struct overview *overview) {
    reading_stop(&overview->reading);
    g_clear_pointer(&overview->columns, g_free);
    g_clear_pointer(&overview->exact_ns, g_free);
}
