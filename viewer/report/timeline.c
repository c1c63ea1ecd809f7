// When the loop was busy, and its worst iterations drawn.
#include "common/units.h"
#include "schemas/trace_format.h"
#include "viewer/bar.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

#include <math.h>

enum { MARGIN = 8, MIN_SLOTS = 10, MAX_SLOTS = 20000, MAX_ITERATIONS = 5, ALL_ITERATIONS = 100 };

struct strip {
    uint64_t start_ns, length_ns;
    int columns;
};

static double strip_column(const struct strip *strip, uint64_t ns) {
    const double column =
        ((double)ns - (double)strip->start_ns) * strip->columns / (double)strip->length_ns;
    return CLAMP(column, 0, strip->columns);
}

// The share of each column's time that the loop was busy for.
static void measure_busy(struct trace *trace, const struct loop *loop, const struct strip *strip,
                         double *shares) {
    int level = 0;
    while (level + 1 < ROLLUP_SCALE_COUNT &&
           strip->length_ns / (uint64_t)rollup_scale_ns(level) > MAX_SLOTS)
        level++;
    const uint64_t scale_ns = (uint64_t)rollup_scale_ns(level);
    TRACE_ROWS (row, trace,
                "SELECT start_ns, busy_ns FROM rollups WHERE loop = ?1 AND scale_ns = ?2", loop->id,
                (int64_t)scale_ns) {
        const double from = strip_column(strip, row_count(&row, 0));
        const double to = strip_column(strip, row_count(&row, 0) + scale_ns);
        const double busy_columns =
            (double)row_count(&row, 1) * strip->columns / (double)strip->length_ns;
        for (int column = (int)from; column < to && from < to; column++)
            shares[column] +=
                (fmin(to, column + 1) - fmax(from, column)) * busy_columns / (to - from);
    }
}

static void print_busy_strip(struct page *page, struct trace *trace, const struct loop *loop,
                             const struct strip *strip) {
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double shares[PAGE_MAX_WIDTH] = {};
    measure_busy(trace, loop, strip, shares);
    page_left(page, MARGIN, INK_HEADING, "BUSY");
    for (int column = 0; column < strip->columns; column++)
        page_put(page, shares[column] > 0 ? INK_PLAIN : INK_DIM, "%s",
                 levels[(int)fmin(shares[column] * 8, 7)]);
    page_end_line(page);
}

static void print_stall_strip(struct page *page, const struct findings *findings,
                              const struct loop *loop, const struct strip *strip) {
    if (!findings->worst)
        return;
    page_left(page, MARGIN, INK_HEADING, "STALLS");
    for (guint i = 0; i < findings->stalls->len; i++) {
        const struct stall *stall = &g_array_index(findings->stalls, struct stall, i);
        const int from = MIN((int)strip_column(strip, stall->start_ns), strip->columns - 1);
        const int to = (int)lround(strip_column(strip, stall->start_ns + stall->duration_ns));
        if (stall->loop == loop->id)
            canvas_fill(page->line, MARGIN + from, 0, MAX(to - from, 1), INK_BAD, "!");
    }
    page_end_line(page);
}

static const struct loop *loop_of_interest(const struct findings *findings) {
    const struct loop *busiest = nullptr;
    for (guint i = 0; i < findings->loops->len; i++) {
        const struct loop *loop = findings_loop(findings, i);
        busiest = !busiest || loop->busy_ns > busiest->busy_ns ? loop : busiest;
    }
    return findings->worst ? trace_loop(findings->trace, findings->worst->loop) : busiest;
}

void print_activity(struct page *page, const struct findings *findings) {
    const struct loop *loop = loop_of_interest(findings);
    if (!loop || loop->end_ns - loop->start_ns < MIN_SLOTS * (uint64_t)rollup_scale_ns(0))
        return;
    const struct strip strip = {loop->start_ns, loop->end_ns - loop->start_ns,
                                page->width - MARGIN - 1};
    page_gap(page);
    print_busy_strip(page, findings->trace, loop, &strip);
    print_stall_strip(page, findings, loop, &strip);
    const struct figure end = format_duration(loop->end_ns);
    page_tab(page, MARGIN);
    canvas_fill(page->line, MARGIN, 0, strip.columns, INK_DIM, "─");
    page_put(page, INK_DIM, "%s ", format_duration(loop->start_ns).text);
    if (findings->loops->len > 1)
        page_put(page, INK_DIM, "─── loop %" G_GINT64_FORMAT " ", loop->id);
    page_tab(page, MARGIN + strip.columns - (int)strlen(end.text) - 1);
    page_put(page, INK_DIM, " %s", end.text);
    page_end_line(page);
}

struct slow_iteration {
    const struct loop *loop;
    struct iteration sums;
};

static int by_busy_time(const void *left, const void *right) {
    const struct slow_iteration *a = left, *b = right;
    return (a->sums.busy_ns < b->sums.busy_ns) - (a->sums.busy_ns > b->sums.busy_ns);
}

static GArray *find_worst_iterations(const struct findings *findings) {
    const guint limit = findings->all ? ALL_ITERATIONS : MAX_ITERATIONS;
    GArray *worst = g_array_new(FALSE, FALSE, sizeof(struct slow_iteration));
    for (guint i = 0; i < findings->loops->len; i++) {
        struct slow_iteration slow = {.loop = findings_loop(findings, i)};
        TRACE_ROWS (row, findings->trace,
                    "SELECT " SLOW_ITERATION_COLUMNS " FROM slow_iterations "
                    "WHERE loop = ?1 AND phase != 'startup' ORDER BY busy_ns DESC LIMIT ?2",
                    slow.loop->id, limit) {
            row_iteration(&row, &slow.sums);
            g_array_append_val(worst, slow);
        }
    }
    g_array_sort(worst, by_busy_time);
    return g_array_set_size(worst, MIN(worst->len, limit));
}

static bool was_blocked(const struct findings *findings, const struct slow_iteration *slow) {
    for (guint i = 0; i < findings->stalls->len; i++) {
        const struct stall *stall = &g_array_index(findings->stalls, struct stall, i);
        if (stall->loop == slow->loop->id && stall->iteration == slow->sums.number)
            return true;
    }
    return false;
}

static void print_iteration_bar(struct page *page, const struct findings *findings,
                                const struct slow_iteration *slow, uint64_t full_ns,
                                struct legend *legend) {
    const bool blocked = was_blocked(findings, slow);
    struct bar bar;
    bar_from_detail(&bar, findings->trace, slow->loop, &slow->sums);
    if (findings->loops->len > 1)
        page_right(page, 5, INK_PLAIN, format_count((uint64_t)slow->loop->id).text);
    page_right(page, 11, INK_PLAIN, format_count(slow->sums.number).text);
    page_right(page, 9, INK_PLAIN, format_duration(slow->sums.start_ns).text);
    page_right(page, 9, blocked ? INK_BAD : INK_PLAIN, format_duration(slow->sums.busy_ns).text);
    page_put(page, INK_BAD, blocked ? " ! " : "   ");
    bar_draw(page->line, page->x, 0, page->width - page->x - 1, &bar, full_ns, legend);
    page_end_line(page);
}

void print_worst_iterations(struct page *page, const struct findings *findings) {
    g_autoptr(GArray) worst = find_worst_iterations(findings);
    if (!worst->len)
        return;
    const struct slow_iteration *all = &g_array_index(worst, struct slow_iteration, 0);
    struct legend legend = {};
    page_gap(page);
    page_put(page, INK_HEADING, "%s  ITERATION       AT     BUSY   ",
             findings->loops->len > 1 ? " LOOP" : "");
    const int indent = page->x;
    page_put(page, INK_HEADING, "THE BUSIEST, PHASE BY PHASE");
    page_end_line(page);
    for (guint i = 0; i < worst->len; i++)
        print_iteration_bar(page, findings, &all[i], all[0].sums.busy_ns, &legend);
    g_autofree char *text = legend_text(legend);
    g_auto(GStrv) entries = g_strsplit(text, "  ", 0);
    for (char **entry = entries; *entry; entry++)
        page_phrase(page, indent, "  ", INK_DIM, "%s", *entry);
    if (findings->worst)
        page_phrase(page, indent, "  ", INK_DIM, "! stall");
    page_end_line(page);
}
