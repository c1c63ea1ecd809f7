#include "common/units.h"
#include "schemas/names.h"
#include "viewer/diff/printers.h"
#include "viewer/wording.h"

#include <math.h>

enum { NAME_COLUMNS = 20, FIGURE_COLUMNS = 10, CULPRIT_INDENT = 46, MAX_PER_CHANGE = 8 };

// A difference under this is not worth a colour, whatever its ratio.
static const double NOTABLE_NS = 1e6;

static enum ink change_ink(enum change change) {
    return change <= CHANGE_WORSE ? INK_BAD : change == CHANGE_SAME ? INK_PLAIN : INK_GOOD;
}

static void append_blocked(GString *text, const struct run *run) {
    if (run->stalls->len)
        g_string_append_printf(text, "%s of %s", format_duration(run->blocked_ns).text,
                               format_duration(run->length_ns).text);
    else
        g_string_append_printf(text, "none of %s", format_duration(run->length_ns).text);
}

static void append_largest_change(GString *text, const struct comparison *comparison) {
    const struct pairing *largest = nullptr;
    for (guint i = 0; i < comparison->pairings->len; i++) {
        const struct pairing *pairing = &g_array_index(comparison->pairings, struct pairing, i);
        if (pairing->change != CHANGE_SAME && (!largest || pairing->weight > largest->weight))
            largest = pairing;
    }
    if (!largest)
        return;
    g_autofree char *culprit = stall_blame(largest->sides[latest_side(largest)]->worst);
    g_string_append_printf(text, "; %s is %s", culprit, change_name(largest->change));
}

static void print_verdict(struct page *page, const struct comparison *comparison) {
    const char *verdict = comparison->verdict;
    g_autoptr(GString) text = g_string_new("Stalls took ");
    append_blocked(text, &comparison->runs[BEFORE]);
    g_string_append(text, " before, and ");
    append_blocked(text, &comparison->runs[AFTER]);
    g_string_append(text, " after");
    append_largest_change(text, comparison);
    if (!comparison->pairings->len)
        g_string_printf(text, "Neither run has a stall over %s",
                        format_duration(comparison->threshold_ns).text);
    g_string_append_c(text, '.');
    page_verdict(page,
                 *verdict == 'B'   ? INK_GOOD
                 : *verdict == 'W' ? INK_BAD
                                   : INK_WARNING,
                 verdict, text->str);
}

static void print_run(struct page *page, const char *name, const struct run *run) {
    const struct trace_info *info = trace_info(run->trace);
    const uint64_t iterations = run->histograms[METRIC_ITERATION].count;
    g_autofree char *label = loop_label(run->first_loop);
    page_left(page, 8, INK_HEADING, name);
    page_phrase(page, 8, "", INK_PLAIN, "%s", info->path);
    page_phrase(page, 8, " · ", INK_PLAIN, "%s", label);
    page_phrase(page, 8, " · ", INK_PLAIN, "%s iteration%s", format_count(iterations).text,
                plural(iterations));
    page_phrase(page, 8, " · ", INK_PLAIN, "%s stall%s", format_count(run->stalls->len).text,
                plural(run->stalls->len));
    if (info->lost_events)
        page_phrase(page, 8, " · ", INK_WARNING, "%s events lost",
                    format_count(info->lost_events).text);
    TRACE_ROWS (row, run->trace, "SELECT DISTINCT coalesce(feature, '') FROM degraded LIMIT 8")
        page_phrase(page, 8, " · ", INK_WARNING, "without %s", row_text(&row, 0));
    page_end_line(page);
}

static void print_pairing(struct page *page, const struct run runs[SIDE_COUNT],
                          const struct pairing *pairing) {
    const enum side latest = latest_side(pairing);
    const struct stall *stall = pairing->sides[latest]->worst;
    g_autofree char *headline = stall_headline(runs[latest].trace, stall);
    g_autofree char *place = frame_place(&stall->culprit);
    page_left(page, 6, change_ink(pairing->change), change_name(pairing->change));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct suspect *suspect = pairing->sides[side];
        g_autofree char *cell =
            suspect ? g_strdup_printf("%s × %s", format_count(suspect->count).text,
                                      format_duration(suspect->total_ns / suspect->count).text)
                    : g_strdup("-");
        page_right(page, 19, INK_PLAIN, cell);
    }
    page_prose(page, CULPRIT_INDENT, INK_STRONG, "%s", headline);
    if (place)
        page_phrase(page, CULPRIT_INDENT, "  ", INK_LOCATION, "%s", place);
    page_end_line(page);
    if (pairing->too_rare)
        page_prose(page, CULPRIT_INDENT, INK_WARNING, "The run %s may be too short to show it.",
                   latest == AFTER ? "before" : "after");
    page_end_line(page);
}

static void print_culprits(struct page *page, const struct comparison *comparison) {
    guint counts[CHANGE_COUNT] = {}, left_out = 0;
    page_gap(page);
    if (comparison->pairings->len)
        page_put(page, INK_HEADING, "STALLS             BEFORE              AFTER  CULPRIT");
    page_end_line(page);
    for (guint i = 0; i < comparison->pairings->len; i++) {
        const struct pairing *pairing = &g_array_index(comparison->pairings, struct pairing, i);
        if (counts[pairing->change]++ < MAX_PER_CHANGE)
            print_pairing(page, comparison->runs, pairing);
        else
            left_out++;
    }
    if (left_out)
        page_prose(page, 0, INK_DIM, "… and %s more; --json lists them.",
                   format_count(left_out).text);
}

static struct figure format_change(double before, double after) {
    struct figure figure = {""};
    if (before > 0 && after >= 3 * before)
        g_snprintf(figure.text, sizeof figure.text, "×%.0f", fmin(after / before, 1e9));
    else if (before > 0 && fabs(after / before - 1) >= 0.005)
        g_snprintf(figure.text, sizeof figure.text, "%+.0f%%", (after / before - 1) * 100);
    return figure;
}

static void print_change(struct page *page, const char *name, double before_ns, double after_ns) {
    const bool notable =
        fabs(after_ns - before_ns) >= fmax(NOTABLE_NS, fmin(before_ns, after_ns) / 4);
    page_left(page, NAME_COLUMNS, INK_PLAIN, name);
    page_right(page, FIGURE_COLUMNS, INK_PLAIN,
               format_duration((uint64_t)fmin(before_ns, 0x1p62)).text);
    page_right(page, FIGURE_COLUMNS, INK_PLAIN,
               format_duration((uint64_t)fmin(after_ns, 0x1p62)).text);
    page_right(page, FIGURE_COLUMNS,
               !notable               ? INK_DIM
               : after_ns > before_ns ? INK_BAD
                                      : INK_GOOD,
               format_change(before_ns, after_ns).text);
    page_end_line(page);
}

static void print_heading(struct page *page, const char *title) {
    page_gap(page);
    page_put(page, INK_HEADING, "%-*s    BEFORE     AFTER    CHANGE", NAME_COLUMNS, title);
    page_end_line(page);
}

static void print_lag(struct page *page, const struct run runs[SIDE_COUNT]) {
    static const struct {
        const char *name;
        double percent;
    } ranks[] = {{"p50", 50}, {"p99", 99}, {"max", 100}};
    print_heading(page, "LAG");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct histogram *before = &runs[BEFORE].histograms[metric];
        const struct histogram *after = &runs[AFTER].histograms[metric];
        for (size_t i = 0; i < G_N_ELEMENTS(ranks) && before->count && after->count; i++) {
            g_autofree char *name = g_strconcat(metric_label(metric), " ", ranks[i].name, nullptr);
            print_change(page, name, (double)histogram_percentile_ns(before, ranks[i].percent),
                         (double)histogram_percentile_ns(after, ranks[i].percent));
        }
    }
    if (runs[BEFORE].totals.phase_ns[PHASE_STARTUP] || runs[AFTER].totals.phase_ns[PHASE_STARTUP])
        print_change(page, "start-up", (double)runs[BEFORE].totals.phase_ns[PHASE_STARTUP],
                     (double)runs[AFTER].totals.phase_ns[PHASE_STARTUP]);
}

static void print_rate(struct page *page, const struct run runs[SIDE_COUNT], const char *name,
                       uint64_t before_ns, uint64_t after_ns) {
    if (before_ns || after_ns)
        print_change(page, name, per_second(&runs[BEFORE], before_ns),
                     per_second(&runs[AFTER], after_ns));
}

static void print_busy_time(struct page *page, const struct run runs[SIDE_COUNT]) {
    const struct totals *before = &runs[BEFORE].totals, *after = &runs[AFTER].totals;
    print_heading(page, "BUSY, PER SECOND");
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (phase != PHASE_STARTUP)
            print_rate(page, runs, phase_name(phase), before->phase_ns[phase],
                       after->phase_ns[phase]);
    }
    const bool traced =
        runs[BEFORE].first_loop->queues_traced && runs[AFTER].first_loop->queues_traced;
    for (enum queue queue = QUEUE_NEXTTICK; queue < QUEUE_COUNT && traced; queue++) {
        g_autofree char *name = g_strconcat("of which ", queue_label(queue), nullptr);
        print_rate(page, runs, name, queue_ns_after_startup(before, queue),
                   queue_ns_after_startup(after, queue));
    }
    print_rate(page, runs, "of which stalls", runs[BEFORE].blocked_ns, runs[AFTER].blocked_ns);
}

void print_comparison_text(struct page *page, const struct comparison *comparison) {
    const struct run *runs = comparison->runs;
    print_verdict(page, comparison);
    print_run(page, "BEFORE", &runs[BEFORE]);
    print_run(page, "AFTER", &runs[AFTER]);
    if (trace_info(runs[BEFORE].trace)->stall_threshold_ns !=
        trace_info(runs[AFTER].trace)->stall_threshold_ns)
        page_prose(page, 0, INK_WARNING, "! The thresholds differ, so only stalls over %s count.",
                   format_duration(comparison->threshold_ns).text);
    print_culprits(page, comparison);
    print_lag(page, runs);
    print_busy_time(page, runs);
}
