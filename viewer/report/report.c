#include "viewer/report/report.h"

#include "common/units.h"
#include "viewer/report/iteration.h"
#include "viewer/report/json.h"
#include "viewer/report/sections.h"
#include "viewer/report/summary.h"

static void print_next_steps(struct page *page, const struct findings *findings) {
    const struct stall *worst = findings->worst;
    const char *path = trace_info(findings->trace)->path;
    size_t loop_count = 0;
    trace_loops(findings->trace, &loop_count);
    page_gap(page);
    if (worst && worst->iteration) {
        g_autofree char *loop = g_strdup_printf(" --loop %" G_GINT64_FORMAT, worst->loop);
        page_put(page, INK_PLAIN, "See the worst stall:  ");
        page_command(page, "report", path, "%s --iteration %" G_GUINT64_FORMAT,
                     loop_count == 1 ? "" : loop, worst->iteration);
    }
    if (findings->iterations) {
        page_put(page, INK_PLAIN, "Browse the timeline:  ");
        page_command(page, "view", path, "%s", "");
    }
}

static void print_text_report(struct page *page, const struct findings *findings) {
    print_verdict(page, findings);
    print_facts(page, findings);
    print_startup(page, findings);
    print_caveats(page, findings);
    print_culprits(page, findings);
    print_activity(page, findings);
    print_worst_iterations(page, findings);
    print_phases(page, findings);
    print_profile(page, findings);
    print_percentiles(page, findings);
    print_pool(page, findings);
    print_loops(page, findings);
    print_handles(page, findings);
    print_next_steps(page, findings);
}

static int print_findings(const struct report_options *options, const struct findings *findings,
                          struct page *page, struct error *err) {
    if (options->iteration != NOT_GIVEN)
        return print_iteration(page, findings, options->iteration, options->json, err);
    if (options->json)
        print_json_report(findings, page->out);
    else
        print_text_report(page, findings);
    return 0;
}

static int report_on(struct trace *trace, const struct report_options *options, struct page *page,
                     struct report_outcome *outcome, struct error *err) {
    const int64_t scope = options->loop == NOT_GIVEN ? ALL_LOOPS : (int64_t)options->loop;
    if (options->loop != NOT_GIVEN && !trace_loop(trace, scope))
        return error_set(err,
                         "%s has no loop %" G_GINT64_FORMAT ".\nuvtrace report --all lists "
                         "the loops.",
                         options->path, scope);
    struct findings findings;
    findings_gather(&findings, trace, scope);
    findings.all = options->all;
    *outcome = (struct report_outcome){findings.loops->len > 0,
                                       findings.worst ? findings.worst->duration_ns : 0,
                                       trace_info(trace)->stall_threshold_ns};
    const int status = print_findings(options, &findings, page, err);
    findings_free(&findings);
    return trace_check(trace, err) < 0 ? -1 : status;
}

int print_report(const struct report_options *options, FILE *out, struct report_outcome *outcome,
                 struct error *err) {
    struct trace *trace = trace_open_snapshot(options->path, err);
    if (!trace)
        return -1;
    struct page page;
    page_open(&page, out);
    const int status = report_on(trace, options, &page, outcome, err);
    trace_close(trace); // Before a slow reader of the output can keep the snapshot open.
    page_close(&page, status == 0);
    return status;
}

int print_summary(const char *trace_path, FILE *out, struct error *err) {
    struct trace *trace = trace_open_snapshot(trace_path, err);
    if (!trace)
        return -1;
    struct page page;
    struct findings findings;
    page_open(&page, out);
    findings_gather(&findings, trace, ALL_LOOPS);
    print_verdict(&page, &findings);
    print_culprits_briefly(&page, &findings);
    print_notable_startup(&page, &findings);
    print_caveats(&page, &findings);
    if (findings.loops->len) {
        page_put(&page, INK_PLAIN, "Full report:  ");
        page_command(&page, "report", trace_path, "%s", "");
    }
    findings_free(&findings);
    const int status = trace_check(trace, err);
    trace_close(trace);
    page_close(&page, status == 0);
    return status;
}
