#include "viewer/tui/span_chart.h"

#include "viewer/tui/overview.h"
#include "viewer/tui/span_tree.h"
#include "viewer/wording.h"

struct chart_cell {
    struct span span;
    uint64_t lead_ns;    // By which the span's kind outweighs the others in the cell.
    uint64_t covered_ns; // By all of them.
    uint32_t count;
};

static struct chart_cell *cell_at(const struct span_chart *chart, int lane, int column) {
    return &chart->cells[lane * chart->axis.columns + column];
}

void span_chart_start(struct span_chart *chart, const struct model *model, struct axis axis) {
    span_chart_clear(chart);
    chart->axis = axis;
    chart->subject = model->subject;
    chart->cells = g_new0(struct chart_cell, (size_t)axis.columns * CHART_MAX_LANES);
    reading_start(&chart->reading, model->trace, model->loop.id,
                  subject_range(&model->subject, axis.window), SCAN_SPAN);
}

static bool same_kind(const struct span *a, const struct span *b) {
    return a->type == b->type && a->detail == b->detail;
}

static bool same_span(const struct span *a, const struct span *b) {
    return same_kind(a, b) && a->start_ns == b->start_ns && a->end_ns == b->end_ns;
}

// A majority vote: the kind of span that holds most of a cell's time ends up with the cell.
static void vote(struct chart_cell *cell, const struct span *span, uint64_t ns) {
    if (!cell->count || same_kind(&cell->span, span)) {
        if (!cell->count || span->end_ns - span->start_ns > cell->span.end_ns - cell->span.start_ns)
            cell->span = *span;
        cell->lead_ns += ns;
    } else if (ns > cell->lead_ns) {
        cell->span = *span;
        cell->lead_ns = ns - cell->lead_ns;
    } else {
        cell->lead_ns -= ns;
    }
    cell->covered_ns += ns;
    cell->count++;
}

static void add_span(struct span_chart *chart, const struct span *span) {
    const struct axis axis = chart->axis;
    if (span->depth >= CHART_MAX_LANES ||
        !window_touches(axis.window, span->start_ns, span->end_ns))
        return;
    const int last = axis_last_column(axis, span->start_ns, span->end_ns);
    for (int i = axis_column(axis, span->start_ns); i <= last; i++)
        vote(cell_at(chart, (int)span->depth, i), span,
             axis_overlap_ns(axis, i, span->start_ns, span->end_ns));
}

bool span_chart_work(struct span_chart *chart, uint64_t deadline_ns) {
    for (const struct scan_item *item; (item = reading_next(&chart->reading, deadline_ns));) {
        const struct span span = span_so_far(&chart->subject, &item->span);
        add_span(chart, &span);
    }
    return chart->reading.scan != nullptr;
}

void span_chart_clear(struct span_chart *chart) {
    reading_stop(&chart->reading);
    g_clear_pointer(&chart->cells, g_free);
}

// A span too short to see is a thin line, and a crowd of them is shaded by how full the cell is.
static void draw_slivers(const struct span_chart *chart, struct canvas *canvas, int y,
                         const struct chart_cell *cell, int column) {
    const uint64_t column_ns = window_ns(chart->axis.window) / (uint64_t)chart->axis.columns;
    const char *glyph = cell->covered_ns < column_ns / 8   ? "▏"
                        : cell->covered_ns < column_ns / 2 ? "░"
                                                           : "▓";
    canvas_text(canvas, chart->axis.x + column, y, 1, span_ink(&cell->span), glyph);
}

static void draw_span(const struct model *model, struct canvas *canvas, int x, int y, int columns,
                      const struct span *span, enum ink ink) {
    g_autofree char *label = span_label(model->trace, model->loop.id, span);
    g_autofree char *full =
        g_strconcat(label, "  ", format_duration(span->end_ns - span->start_ns).text, nullptr);
    const char *text = canvas_measure(full, canvas->ascii) < columns ? full : label;
    if (ink != INK_DIM) {
        draw_block(canvas, x, y, columns, ink, text);
        return;
    }
    canvas_fill(canvas, x, y, columns, ink, "·");
    if (canvas_measure(text, canvas->ascii) + 3 < columns)
        canvas_printf(canvas, x + 1, y, columns - 1, ink, " %s ", text);
}

static void draw_lane(const struct span_chart *chart, const struct model *model,
                      struct canvas *canvas, int lane, int y, const struct span *selected) {
    const struct axis axis = chart->axis;
    const uint64_t column_ns = window_ns(axis.window) / (uint64_t)axis.columns;
    bool shows_selected = false;
    for (int column = 0, end; column < axis.columns; column = end) {
        const struct chart_cell *cell = cell_at(chart, lane, column);
        const struct span *span = &cell->span;
        end = column + 1;
        if (!cell->count)
            continue;
        if (span->end_ns - span->start_ns < column_ns / 2) {
            draw_slivers(chart, canvas, y, cell, column);
            continue;
        }
        while (end < axis.columns && same_span(&cell_at(chart, lane, end)->span, span))
            end++;
        const bool chosen = selected && same_span(selected, span);
        draw_span(model, canvas, axis.x + column, y, end - column, span,
                  chosen ? INK_STRONG : span_ink(span));
        shows_selected |= chosen;
    }
    if (selected && !shows_selected &&
        window_touches(axis.window, selected->start_ns, selected->end_ns))
        draw_block(canvas, axis.x + axis_column(axis, selected->start_ns), y, 1, INK_STRONG, "");
}

void span_chart_draw(const struct span_chart *chart, const struct model *model,
                     struct canvas *canvas, struct area area, const struct span *selected) {
    for (int lane = 0; lane < MIN(area.height, CHART_MAX_LANES); lane++) {
        draw_gaps(canvas, model, chart->axis, area.y + lane);
        draw_lane(chart, model, canvas, lane, area.y + lane,
                  selected && selected->depth == (uint32_t)lane ? selected : nullptr);
    }
}

const struct span *span_chart_at(const struct span_chart *chart, int x, int lane) {
    const int column = x - chart->axis.x;
    if (lane < 0 || lane >= CHART_MAX_LANES || column < 0 || column >= chart->axis.columns)
        return nullptr;
    const struct chart_cell *cell = cell_at(chart, lane, column);
    return cell->count ? &cell->span : nullptr;
}
