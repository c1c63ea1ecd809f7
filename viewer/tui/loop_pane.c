#include "viewer/tui/loop_pane.h"

#include "common/units.h"
#include "schemas/names.h"
#include "viewer/bar.h"
#include "viewer/wording.h"

enum { PERCENTILE_COLUMNS = 42, PHASE_COLUMNS = 26 };

void loop_figures_read(struct loop_figures *figures, struct trace *trace, const struct loop *loop) {
    figures->elapsed_ns = loop->end_ns - loop->start_ns;
    figures->iterations = loop->iterations;
    trace_totals(trace, loop->id, &figures->totals);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        trace_histogram(trace, loop->id, metric, &figures->histograms[metric]);
}

static void take_away(uint64_t *value, uint64_t part) {
    *value -= MIN(*value, part);
}

// The greatest value of a part is known only to its bucket.
static void subtract_histogram(struct histogram *histogram, const struct histogram *earlier) {
    uint64_t top_ns = 0;
    histogram->count = 0;
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        take_away(&histogram->buckets[bucket], earlier->buckets[bucket]);
        histogram->count += histogram->buckets[bucket];
        top_ns = histogram->buckets[bucket] ? histogram_low_ns(bucket + 1) : top_ns;
    }
    histogram->max_ns = MIN(histogram->max_ns, top_ns);
}

void loop_figures_subtract(struct loop_figures *figures, const struct loop_figures *earlier) {
    take_away(&figures->elapsed_ns, earlier->elapsed_ns);
    take_away(&figures->iterations, earlier->iterations);
    take_away(&figures->totals.busy_ns, earlier->totals.busy_ns);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        take_away(&figures->totals.phase_ns[phase], earlier->totals.phase_ns[phase]);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        subtract_histogram(&figures->histograms[metric], &earlier->histograms[metric]);
}

void draw_phase_bar(struct canvas *canvas, int x, int y, int columns, const struct loop *loop,
                    const uint64_t phase_ns[PHASE_COUNT], uint64_t elapsed_ns) {
    struct iteration sums = {};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const bool visible = phase_ns[phase] >= elapsed_ns / 200;
        sums.busy_ns += sums.phase_ns[phase] = visible ? phase_ns[phase] : 0;
    }
    sums.queue_ns[QUEUE_NONE] = sums.busy_ns;
    struct bar bar;
    bar_from_sums(&bar, &sums, loop->order);
    canvas_fill(canvas, x, y, columns, INK_DIM, "·");
    bar_draw(canvas, x, y, columns, &bar, elapsed_ns, nullptr);
}

static int draw_phases(const struct totals *totals, struct canvas *canvas, struct area area) {
    uint32_t drawn = 0;
    int row = 0;
    for (; row < area.height; row++) {
        enum phase most = PHASE_COUNT;
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
            if (!(drawn >> phase & 1) &&
                totals->phase_ns[phase] >
                    (most < PHASE_COUNT ? totals->phase_ns[most] : totals->busy_ns / 200))
                most = phase;
        }
        if (most == PHASE_COUNT)
            break;
        drawn |= 1U << most;
        struct pen pen = pen_at(canvas, area, row);
        pen_printf(&pen, phase_ink(most), "%s %-9s", phase_letter(most), phase_name(most));
        pen_printf(&pen, INK_PLAIN, "%8s %4s ", format_duration(totals->phase_ns[most]).text,
                   format_share(totals->phase_ns[most], totals->busy_ns).text);
        meter_draw(canvas, pen.x, pen.y, pen.end_x - pen.x, phase_ink(most), totals->phase_ns[most],
                   totals->busy_ns);
    }
    return row;
}

static int draw_percentiles(const struct histogram *histograms, struct canvas *canvas,
                            struct area area) {
    static const char *const names[METRIC_COUNT] = {"iteration busy", "timer lateness",
                                                    "pool wait"};
    struct pen pen = pen_at(canvas, area, 0);
    pen_printf(&pen, INK_HEADING, "%14s %8s %8s %8s", "", "MEDIAN", "P99", "MAX");
    int row = 1;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct histogram *histogram = &histograms[metric];
        if (!histogram->count)
            continue;
        pen = pen_at(canvas, area, row++);
        pen_printf(&pen, INK_PLAIN, "%-14s %8s %8s %8s", names[metric],
                   format_duration(histogram_percentile_ns(histogram, 50)).text,
                   format_duration(histogram_percentile_ns(histogram, 99)).text,
                   format_duration(histogram->max_ns).text);
    }
    return row;
}

void loop_pane_draw(const struct loop_figures *figures, struct canvas *canvas, struct area *area) {
    struct area phases = *area, percentiles = *area;
    int rows = 0;
    if (area->width >= PERCENTILE_COLUMNS + PHASE_COLUMNS) {
        phases.width = MIN(area->width - PERCENTILE_COLUMNS - 2, 60);
        percentiles.x += phases.width + 3;
        percentiles.width = PERCENTILE_COLUMNS - 1;
        rows = draw_percentiles(figures->histograms, canvas, percentiles);
    }
    const int phase_rows = draw_phases(&figures->totals, canvas, phases);
    cut_top(area, MAX(rows, phase_rows));
}

void draw_loop_heading(struct canvas *canvas, struct area area, const struct loop *loop) {
    g_autofree char *label = loop_label(loop);
    struct pen pen = draw_rule(canvas, area);
    pen_printf(&pen, INK_STRONG, " %s ", label);
    if (loop->runtime)
        pen_printf(&pen, INK_PLAIN, "· %s ", loop->runtime);
    if (loop->libuv)
        pen_printf(&pen, INK_PLAIN, "· libuv %s ", loop->libuv);
}

char *loop_search_text(const struct loop *loop) {
    g_autofree char *label = loop_label(loop);
    return g_strdup_printf("%s\n%" G_GINT64_FORMAT, label, loop->pid);
}
