#include "viewer/report/report.h"

#include "viewer/report/json.h"
#include "viewer/report/summary.h"

int print_report(const struct report_options *options, FILE *out, struct report_outcome *outcome,
                 struct error *err) {
    struct trace *trace = trace_open(options->path, err);
    if (!trace)
        return -1;
    struct findings findings;
    findings_gather(&findings, trace, ALL_LOOPS);
    *outcome = (struct report_outcome){
        findings.loops->len > 0, findings.worst ? findings.worst->duration_ns : 0,
        trace_info(trace)->stall_threshold_ns, trace_info(trace)->lost_events};
    if (options->json)
        print_json_report(&findings, out);
    else
        fprintf(out, "%s  %u stalls\n", findings.worst ? "BLOCKED" : "OK", findings.stalls->len);
    const int status = trace_check(trace, err);
    findings_free(&findings);
    trace_close(trace);
    return status;
}

int print_summary(const char *trace_path, FILE *out, struct error *err) {
    struct report_outcome outcome;
    return print_report(&(struct report_options){.path = trace_path}, out, &outcome, err);
}
