// Where the time went in all: phases, queues, GC, percentiles and the thread pool.
#include "common/units.h"
#include "schemas/names.h"
#include "viewer/bar.h"
#include "viewer/report/pool.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

#include <math.h>

enum { NAME_COLUMNS = 11, LONG_NAME_COLUMNS = 15, MAX_JOB_KINDS = 4 };

static void put_time(struct page *page, enum ink ink, const char *name, uint64_t ns,
                     uint64_t whole_ns, uint64_t count) {
    page_left(page, NAME_COLUMNS, ink, name);
    page_right(page, 9, INK_PLAIN, format_duration(ns).text);
    page_right(page, 7, INK_PLAIN, format_share(ns, whole_ns).text);
    page_right(page, 13, INK_PLAIN, format_count(count).text);
    page->x += 2;
}

static void put_phase_bar(struct page *page, const struct totals *totals, enum phase phase,
                          uint64_t longest_ns) {
    const int left = page->x, columns = page->width - left - 1;
    uint64_t sum_ns = 0;
    for (enum queue queue = 0; queue < QUEUE_COUNT && longest_ns; queue++) {
        sum_ns += totals->cells[phase][queue].busy_ns;
        const int end = left + (int)lround(fmin((double)sum_ns / (double)longest_ns, 1) * columns);
        canvas_fill(page->line, page->x, 0, end - page->x, phase_ink(phase),
                    fill_glyph(fill_of_queue(queue)));
        page_tab(page, end);
    }
}

static void print_phase_rows(struct page *page, const struct totals *totals,
                             enum phase_order order) {
    size_t count = 0;
    const enum phase *ordered = phases_in_order(order, &count);
    uint64_t longest_ns = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        longest_ns = MAX(longest_ns, phase == PHASE_STARTUP ? 0 : totals->phase_ns[phase]);
    uint32_t printed = 0;
    for (size_t i = 0; i < count + PHASE_COUNT; i++) {
        const enum phase phase = i < count ? ordered[i] : (enum phase)(i - count);
        const uint64_t callbacks = totals->cells[phase][QUEUE_NONE].count;
        if (printed >> phase & 1 || (!totals->phase_ns[phase] && !callbacks))
            continue;
        printed |= 1U << phase;
        put_time(page, phase_ink(phase), phase_name(phase), totals->phase_ns[phase],
                 totals->busy_ns, callbacks);
        if (phase != PHASE_STARTUP) // In a short run it would dwarf the loop itself.
            put_phase_bar(page, totals, phase, longest_ns);
        page_end_line(page);
    }
}

static void print_queue_rows(struct page *page, const struct totals *totals) {
    for (enum queue queue = QUEUE_NEXTTICK; queue < QUEUE_COUNT; queue++) {
        const struct work *work = &totals->queues[queue];
        if (!work->count && !work->busy_ns)
            continue;
        put_time(page, INK_PLAIN, queue_label(queue), work->busy_ns, totals->busy_ns, work->count);
        page_put(page, INK_PLAIN, "drain%s", plural(work->count));
        if (work->jobs)
            page_put(page, INK_PLAIN, " of %s job%s", format_count(work->jobs).text,
                     plural(work->jobs));
        page_end_line(page);
    }
}

static void print_gc_rows(struct page *page, const struct findings *findings, uint64_t busy_ns) {
    static const char *const names[] = {"GC minor", "GC major", "GC marking", "GC weak"};
    TRACE_ROWS (row, findings->trace,
                "SELECT kind, total(busy_ns), total(pauses), max(max_ns) FROM gc_totals "
                "WHERE pauses AND" IN_SCOPE "GROUP BY kind ORDER BY 2 DESC LIMIT 8",
                findings->scope) {
        const int kind = row_id(&row, 0, gc_kind_name, G_N_ELEMENTS(names), -1);
        put_time(page, INK_PLAIN, kind < 0 ? "GC" : names[kind], row_count(&row, 1), busy_ns,
                 row_count(&row, 2));
        page_put(page, INK_PLAIN, "pause%s, the longest %s", plural(row_count(&row, 2)),
                 format_duration(row_count(&row, 3)).text);
        page_end_line(page);
    }
}

static bool has_gc(const struct findings *findings) {
    TRACE_ROWS (row, findings->trace, "SELECT 1 FROM gc_totals WHERE pauses AND" IN_SCOPE,
                findings->scope)
        return true;
    return false;
}

void print_phases(struct page *page, const struct findings *findings) {
    struct totals totals;
    trace_totals(findings->trace, findings->scope, &totals);
    if (!totals.busy_ns || !findings->loops->len)
        return;
    struct legend legend = {.fills = 1U << FILL_CALLBACK};
    legend.fills |= totals.queues[QUEUE_NEXTTICK].busy_ns ? 1U << FILL_NEXTTICK : 0;
    legend.fills |= totals.queues[QUEUE_MICROTASK].busy_ns ? 1U << FILL_MICROTASK : 0;
    const bool has_drains = legend.fills != 1U << FILL_CALLBACK;
    g_autofree char *fills = legend_text(legend);
    page_gap(page);
    page_put(page, INK_HEADING, "PHASE           BUSY  SHARE    CALLBACKS  ");
    page_put(page, INK_DIM, "%s", has_drains ? fills : "");
    page_end_line(page);
    print_phase_rows(page, &totals, findings_loop(findings, 0)->order);
    if (!has_drains && !has_gc(findings))
        return;
    page_put(page, INK_HEADING, "OF WHICH");
    page_end_line(page);
    print_queue_rows(page, &totals);
    print_gc_rows(page, findings, totals.busy_ns);
}

void print_percentiles(struct page *page, const struct findings *findings) {
    static const double percents[] = {50, 90, 99};
    const uint64_t threshold_ns = trace_info(findings->trace)->stall_threshold_ns;
    bool has_heading = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        struct histogram histogram;
        trace_histogram(findings->trace, findings->scope, metric, &histogram);
        if (!histogram.count)
            continue;
        if (!has_heading) {
            page_gap(page);
            page_put(page, INK_HEADING,
                     "PERCENTILES          p50      p90      p99      MAX        COUNT");
            page_end_line(page);
        }
        has_heading = true;
        page_left(page, LONG_NAME_COLUMNS, INK_PLAIN, metric_label(metric));
        for (size_t i = 0; i <= G_N_ELEMENTS(percents); i++) {
            const uint64_t ns = i < G_N_ELEMENTS(percents)
                                    ? histogram_percentile_ns(&histogram, percents[i])
                                    : histogram.max_ns;
            page_right(page, 9, ns >= threshold_ns ? INK_WARNING : INK_PLAIN,
                       format_duration(ns).text);
        }
        page_right(page, 13, INK_PLAIN, format_count(histogram.count).text);
        page_end_line(page);
    }
}

static void print_pool_work(struct page *page, const struct pool_work *work) {
    page_right(page, 10, INK_PLAIN, format_count(work->jobs).text);
    page_right(page, 9, INK_PLAIN, work->timed ? format_duration(work->run_ns).text : "?");
    page_right(page, 9, INK_PLAIN, work->timed ? format_duration(work->max_run_ns).text : "?");
    page_right(page, 12, INK_PLAIN, work->timed ? format_duration(work->max_wait_ns).text : "?");
    page_put(page, INK_PLAIN, "  %s", work->label);
    page_end_line(page);
}

// The kind that ran longest while jobs waited, and any other with a fifth of that time.
static void print_pool_fillers(struct page *page, const struct pool *pool) {
    const struct pool_work *kinds = &g_array_index(pool->kinds, struct pool_work, 0), *top = kinds;
    const uint64_t all_ns = pool->all.full_run_ns;
    for (guint i = 0; i < pool->kinds->len; i++)
        top = kinds[i].full_run_ns > top->full_run_ns ? &kinds[i] : top;
    page_prose(page, 0, INK_WARNING, " It was filled by %s (%s of its work meanwhile)", top->label,
               format_share(top->full_run_ns, all_ns).text);
    for (guint i = 0; i < pool->kinds->len; i++) {
        if (&kinds[i] != top && kinds[i].full_run_ns > all_ns / 5)
            page_prose(page, 0, INK_WARNING, " and %s (%s)", kinds[i].label,
                       format_share(kinds[i].full_run_ns, all_ns).text);
    }
}

static void print_full_pool(struct page *page, const struct pool *pool) {
    page_prose(page, 0, INK_WARNING, "The thread pool was full, and a job waited %s for a thread.",
               format_duration(pool->all.max_wait_ns).text);
    if (pool->all.full_run_ns >= pool->all.max_wait_ns / 2)
        print_pool_fillers(page, pool);
    else
        page_prose(page, 0, INK_WARNING,
                   " It was filled by another loop's jobs, or by ones that had not ended");
    page_put(page, INK_WARNING, ".");
    page_end_line(page);
    page_prose(page, 0, INK_GOOD,
               "Run fewer of those at once, or raise UV_THREADPOOL_SIZE if there are idle cores.");
    page_end_line(page);
}

void print_pool(struct page *page, const struct findings *findings) {
    struct pool pool;
    pool_gather(&pool, findings);
    const guint shown = MIN(pool.kinds->len, findings_limit(findings, MAX_JOB_KINDS));
    page_gap(page);
    if (shown)
        page_put(page, INK_HEADING, " POOL JOBS      RAN  LONGEST  WORST WAIT  KIND");
    page_end_line(page);
    for (guint i = 0; i < shown; i++)
        print_pool_work(page, &g_array_index(pool.kinds, struct pool_work, i));
    print_left_out(page, 42, shown, pool.kinds->len, "kind");
    if (pool.was_full)
        print_full_pool(page, &pool);
    if (pool.in_flight)
        page_prose(page, 0, INK_PLAIN, "%s job%s had not come back from the thread pool.",
                   format_count(pool.in_flight).text, plural(pool.in_flight));
    page_end_line(page);
    pool_free(&pool);
}
