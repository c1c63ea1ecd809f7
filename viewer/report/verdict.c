// The top of a report: the answer, what was traced, and what the answer may have missed.
#include "common/units.h"
#include "viewer/report/pool.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

enum { MAX_NOTICES = 8, CAVEAT_INDENT = 2, MIN_SAMPLES = 8 };

static void describe_blocked(GString *text, const struct findings *findings) {
    const struct culprit_group *top = &g_array_index(findings->groups, struct culprit_group, 0);
    const guint count = findings->stalls->len;
    g_autofree char *culprit = stall_blame(top->worst);
    g_string_printf(
        text, "%s stall%s over %s held %s for %s%s", format_count(count).text, plural(count),
        format_duration(trace_info(findings->trace)->stall_threshold_ns).text,
        findings->stalled_loops > 1 ? "the loops" : "the loop",
        findings->ongoing ? "at least " : "", format_duration(findings->blocked_ns).text);
    if (findings->groups->len == 1)
        g_string_append_printf(text, "%s in %s", count > 1 ? ", all" : ",", culprit);
    else
        g_string_append_printf(text, "; %s came from %s",
                               format_share(top->total_ns, findings->blocked_ns).text, culprit);
    if (top->worst->cause == STALL_DESCHEDULED)
        g_string_append(text, ", while kept off the CPU");
    g_string_append_c(text, '.');
}

static void describe_healthy(GString *text, const struct findings *findings) {
    const struct trace_info *info = trace_info(findings->trace);
    struct histogram busy;
    trace_histogram(findings->trace, findings->scope, METRIC_ITERATION, &busy);
    g_string_printf(text, "No stall over %s", format_duration(info->stall_threshold_ns).text);
    if (info->lost_events)
        g_string_append(text, " in the events that were not lost");
    if (findings->longest_startup)
        g_string_append(text, " after start-up");
    if (busy.count && busy.max_ns < info->stall_threshold_ns)
        g_string_append_printf(text, "; the longest iteration was busy for %s",
                               format_duration(busy.max_ns).text);
    else if (!findings->iterations)
        g_string_append(text, "; the loop ran no iteration");
    g_string_append_c(text, '.');
}

static void mention_pool(GString *text, const struct findings *findings) {
    struct pool pool;
    pool_gather(&pool, findings);
    if (pool.was_full)
        g_string_append_printf(text, " %s thread pool was full: a job waited %s.",
                               findings->worst ? "The" : "But the",
                               format_duration(pool.all.max_wait_ns).text);
    pool_free(&pool);
}

void print_verdict(struct page *page, const struct findings *findings) {
    g_autoptr(GString) text = g_string_new("Nothing to judge: no event loop was traced.");
    if (findings->worst)
        describe_blocked(text, findings);
    else if (findings->loops->len)
        describe_healthy(text, findings);
    mention_pool(text, findings);
    const enum ink ink = findings->worst ? INK_BAD : findings->loops->len ? INK_GOOD : INK_WARNING;
    page_verdict(page, ink, findings->worst ? "BLOCKED" : "OK", text->str);
}

void print_facts(struct page *page, const struct findings *findings) {
    const struct trace_info *info = trace_info(findings->trace);
    if (!findings->loops->len)
        return;
    const struct loop *first = findings_loop(findings, 0);
    g_autofree char *label = loop_label(first);
    page_phrase(page, 0, " · ", INK_PLAIN, "%s", label);
    if (first->runtime || first->libuv)
        page_phrase(page, 0, " · ", INK_PLAIN, "%s%s", first->runtime ? "" : "libuv ",
                    first->runtime ? first->runtime : first->libuv);
    if (findings->loops->len > 1)
        page_phrase(page, 0, " · ", INK_PLAIN, "%s loops in %s process%s",
                    format_count(findings->loops->len).text, format_count(findings->processes).text,
                    findings->processes == 1 ? "" : "es");
    page_phrase(page, 0, " · ", INK_PLAIN, "%s", format_duration(info->end_ns).text);
    page_phrase(page, 0, " · ", INK_PLAIN, "%s iteration%s",
                format_count(findings->iterations).text, plural(findings->iterations));
    page_phrase(page, 0, " · ", INK_PLAIN, "busy %s, waiting %s",
                format_duration(findings->busy_ns).text,
                format_duration(findings->waiting_ns).text);
    if (!info->lost_events)
        page_phrase(page, 0, " · ", INK_PLAIN, "no events lost");
    page_end_line(page);
}

// Sampling may begin late in start-up, and what it saw then says little of the whole.
static bool has_sure_culprit(const struct stall *stall) {
    return stall->has_culprit && stall->samples >= MIN_SAMPLES && stall->share >= 0.5;
}

static void print_slow_startup(struct page *page, const struct findings *findings) {
    const struct stall *stall = findings->longest_startup;
    g_autofree char *label = loop_label(trace_loop(findings->trace, stall->loop));
    g_autofree char *culprit = stall_blame(stall);
    g_autoptr(GString) text = g_string_new("Start-up");
    if (findings->loops->len > 1)
        g_string_printf(text, "The longest start-up, of %s,", label);
    g_string_append_printf(text, " %s %s", stall->ongoing ? "had not ended after" : "took",
                           format_duration(stall->duration_ns).text);
    if (has_sure_culprit(stall))
        g_string_append_printf(text, ", mostly in %s%s%s", culprit,
                               stall->native_call ? ", calling " : "",
                               stall->native_call ? stall->native_call : "");
    page_prose(page, 0, stall->ongoing ? INK_WARNING : INK_PLAIN, "%s.", text->str);
}

void print_notable_startup(struct page *page, const struct findings *findings) {
    const struct stall *stall = findings->longest_startup;
    if (stall && (stall->ongoing || stall->duration_ns >= NS_PER_S || has_sure_culprit(stall)))
        print_startup(page, findings);
}

void print_startup(struct page *page, const struct findings *findings) {
    struct totals totals = {};
    if (findings->loops->len)
        trace_totals(findings->trace, findings_loop(findings, 0)->id, &totals);
    if (findings->longest_startup)
        print_slow_startup(page, findings);
    else if (totals.phase_ns[PHASE_STARTUP])
        page_prose(page, 0, INK_PLAIN, "Start-up took %s.",
                   format_duration(totals.phase_ns[PHASE_STARTUP]).text);
    page_end_line(page);
}

G_GNUC_PRINTF(2, 3) static void print_caveat(struct page *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    page_put(page, INK_WARNING, "!");
    page_prose(page, CAVEAT_INDENT, INK_WARNING, "%s%s", text,
               g_str_has_suffix(text, ".") ? "" : ".");
    page_end_line(page);
}

static void print_degraded(struct page *page, const struct findings *findings) {
    guint count = 0;
    TRACE_ROWS (row, findings->trace,
                "SELECT coalesce(feature, ''), coalesce(reason, ''), count(*) FROM degraded "
                "WHERE" IN_SCOPE "GROUP BY 1, 2 ORDER BY 3 DESC",
                findings->scope) {
        const uint64_t loops = row_count(&row, 2);
        g_autofree char *where = g_strdup_printf(" in %s of %s loops", format_count(loops).text,
                                                 format_count(findings->loops->len).text);
        if (count++ < findings_limit(findings, MAX_NOTICES))
            print_caveat(page, "Without %s%s: %s", row_text(&row, 0),
                         loops < findings->loops->len ? where : "", row_text(&row, 1));
    }
    print_left_out(page, CAVEAT_INDENT, findings_limit(findings, MAX_NOTICES), count, "limitation");
}

static void print_notices(struct page *page, const struct findings *findings) {
    guint count = 0;
    TRACE_ROWS (row, findings->trace, "SELECT coalesce(text, '') FROM notices") {
        if (count++ < findings_limit(findings, MAX_NOTICES))
            print_caveat(page, "%s", row_text(&row, 0));
    }
    print_left_out(page, CAVEAT_INDENT, findings_limit(findings, MAX_NOTICES), count, "notice");
}

void print_caveats(struct page *page, const struct findings *findings) {
    const struct trace_info *info = trace_info(findings->trace);
    if (info->lost_events)
        print_caveat(page, "%s event%s lost, so totals are too low and stalls may be missing",
                     format_count(info->lost_events).text,
                     info->lost_events == 1 ? " was" : "s were");
    if (!info->complete)
        print_caveat(page, "The trace is still being written, or its writer was killed");
    if (info->dropped_chunks)
        print_caveat(page,
                     "Some detail was dropped to save space (%s chunk%s); totals and stalls "
                     "are kept",
                     format_count(info->dropped_chunks).text, plural(info->dropped_chunks));
    print_degraded(page, findings);
    print_notices(page, findings);
}

void print_left_out(struct page *page, int indent, guint shown, guint count, const char *noun) {
    if (shown >= count)
        return;
    page_prose(page, indent, INK_DIM, "… and %s more %s%s; --all lists them.",
               format_count(count - shown).text, noun, plural(count - shown));
    page_end_line(page);
}
