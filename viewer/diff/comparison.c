#include "viewer/diff/comparison.h"

#include <float.h>
#include <math.h>

// Less than this is the noise between two runs of the same code.
static const double NOTABLE_RATIO = 1.25;

const char *change_name(enum change change) {
    static const char *const names[CHANGE_COUNT] = {"new", "worse", "gone", "better", "same"};
    return names[change];
}

static int open_run(struct run *run, const char *path, struct error *err) {
    run->trace = trace_open_snapshot(path, err);
    if (!run->trace)
        return -1;
    size_t loop_count = 0;
    run->first_loop = trace_loops(run->trace, &loop_count);
    if (!loop_count)
        return error_set(err, "cannot compare %s: no event loop was traced in it", path);
    trace_totals(run->trace, run->first_loop->id, &run->totals);
    const uint64_t started_ns = run->first_loop->start_ns + run->totals.phase_ns[PHASE_STARTUP];
    const uint64_t end_ns = trace_info(run->trace)->end_ns;
    run->length_ns = end_ns > started_ns ? end_ns - started_ns : 1;
    trace_totals(run->trace, ALL_LOOPS, &run->totals);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        trace_histogram(run->trace, ALL_LOOPS, metric, &run->histograms[metric]);
    return 0;
}

static void read_stalls(struct run *run, uint64_t threshold_ns) {
    g_autoptr(GArray) all = trace_stalls(run->trace, (struct stall_filter){});
    run->stalls = g_array_new(FALSE, FALSE, sizeof(struct stall));
    for (guint i = 0; i < all->len; i++) {
        const struct stall *stall = &g_array_index(all, struct stall, i);
        if (stall->duration_ns < threshold_ns && !stall->ongoing)
            continue;
        g_array_append_vals(run->stalls, stall, 1);
        run->blocked_ns += stall->duration_ns;
    }
    run->suspects = find_suspects(run->trace, run->stalls);
}

// A stall that comes once, however long the run, is not rarer in a longer one. So its rate counts
// only where the shorter run is a whole stall off what the longer one leads us to expect; failing
// that, the length of the stalls decides.
static void judge(const struct run runs[SIDE_COUNT], struct pairing *pairing) {
    static const struct suspect none = {};
    const struct suspect *before = pairing->sides[BEFORE] ? pairing->sides[BEFORE] : &none;
    const struct suspect *after = pairing->sides[AFTER] ? pairing->sides[AFTER] : &none;
    const double before_ns = (double)runs[BEFORE].length_ns,
                 after_ns = (double)runs[AFTER].length_ns;
    const double before_share = (double)before->total_ns / before_ns;
    const double after_share = (double)after->total_ns / after_ns;
    const double surprise =
        fabs((double)after->count / after_ns - (double)before->count / before_ns) *
        fmin(before_ns, after_ns);
    pairing->weight = fabs(after_share - before_share);
    if (before == &none || after == &none) {
        // A run that has lost its stalls is shorter by just that much.
        const enum side with = latest_side(pairing);
        const struct suspect *lone = with == AFTER ? after : before;
        const double rest_ns = (double)runs[with].length_ns - (double)runs[with].blocked_ns;
        pairing->change = with == AFTER ? CHANGE_NEW : CHANGE_GONE;
        pairing->too_rare =
            (double)runs[SIDE_COUNT - 1 - with].length_ns * (double)lone->count < rest_ns / 2;
        return;
    }
    const double mean_ratio = ((double)after->total_ns / (double)after->count) /
                              ((double)before->total_ns / (double)before->count);
    const double ratio = surprise >= 1 ? after_share / before_share : mean_ratio;
    pairing->change = ratio >= NOTABLE_RATIO       ? CHANGE_WORSE
                      : ratio <= 1 / NOTABLE_RATIO ? CHANGE_BETTER
                                                   : CHANGE_SAME;
}

static int by_change(const void *left, const void *right) {
    const struct pairing *a = left, *b = right;
    if (a->change != b->change)
        return a->change < b->change ? -1 : 1;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

// One stray stall on a busy machine does not outweigh a fix ten times its size.
static const char *reach_verdict(const GArray *pairings) {
    double gained = 0, lost = 0;
    for (guint i = 0; i < pairings->len; i++) {
        const struct pairing *pairing = &g_array_index(pairings, struct pairing, i);
        lost += pairing->change <= CHANGE_WORSE ? pairing->weight + DBL_MIN : 0;
        gained += pairing->change == CHANGE_GONE || pairing->change == CHANGE_BETTER
                      ? pairing->weight + DBL_MIN
                      : 0;
    }
    if (gained + lost == 0)
        return "SAME";
    return gained > 10 * lost ? "BETTER" : lost > 10 * gained ? "WORSE" : "MIXED";
}

int comparison_open(struct comparison *comparison, const char *const paths[SIDE_COUNT],
                    struct error *err) {
    *comparison = (struct comparison){};
    struct run *runs = comparison->runs;
    if (open_run(&runs[BEFORE], paths[BEFORE], err) < 0 ||
        open_run(&runs[AFTER], paths[AFTER], err) < 0)
        return -1;
    comparison->threshold_ns = MAX(trace_info(runs[BEFORE].trace)->stall_threshold_ns,
                                   trace_info(runs[AFTER].trace)->stall_threshold_ns);
    read_stalls(&runs[BEFORE], comparison->threshold_ns);
    read_stalls(&runs[AFTER], comparison->threshold_ns);
    comparison->pairings = pair_suspects(runs);
    for (guint i = 0; i < comparison->pairings->len; i++)
        judge(runs, &g_array_index(comparison->pairings, struct pairing, i));
    g_array_sort(comparison->pairings, by_change);
    comparison->verdict = reach_verdict(comparison->pairings);
    return 0;
}

void comparison_close(struct comparison *comparison) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        g_clear_pointer(&comparison->runs[side].stalls, g_array_unref);
        g_clear_pointer(&comparison->runs[side].suspects, g_array_unref);
        trace_close(comparison->runs[side].trace);
    }
    g_clear_pointer(&comparison->pairings, g_array_unref);
}
