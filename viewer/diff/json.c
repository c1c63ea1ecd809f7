#include "viewer/report/json.h"
#include "schemas/names.h"
#include "schemas/stall_json.h"
#include "viewer/diff/printers.h"

#include <math.h>

static json_t *json_rate(const struct run *run, uint64_t ns) {
    return json_count((uint64_t)fmin(per_second(run, ns), 0x1p62));
}

static json_t *busy_json(const struct run *run, uint64_t ns) {
    return json_pack("{so so}", "busy_ns", json_count(ns), "ns_per_s", json_rate(run, ns));
}

static json_t *run_json(const struct run *run) {
    const struct trace_info *info = trace_info(run->trace);
    json_t *phases = json_object(), *queues = json_object();
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (phase < LIBUV_PHASE_COUNT || run->first_loop->order == ORDER_BROWSER)
            json_object_set_new(phases, phase_name(phase),
                                busy_json(run, run->totals.phase_ns[phase]));
    }
    for (enum queue queue = QUEUE_NEXTTICK; queue < QUEUE_COUNT; queue++)
        json_object_set_new(queues, queue_name(queue),
                            run->first_loop->queues_traced
                                ? busy_json(run, queue_ns_after_startup(&run->totals, queue))
                                : json_null());
    json_t *object = json_pack(
        "{so so so so so so so so}", "file", json_any_text(info->path), "length_ns",
        json_count(run->length_ns), "lost_events", json_count(info->lost_events), "stalls",
        json_count(run->stalls->len), "blocked_ns", json_count(run->blocked_ns), "blocked_ns_per_s",
        json_rate(run, run->blocked_ns), "phases", phases, "queues", queues);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        json_object_set_new(object, metric_name(metric),
                            json_percentiles(&run->histograms[metric]));
    return object;
}

static json_t *line_json(const struct source_frame *frame) {
    return frame->line ? json_integer(frame->line) : json_null();
}

static json_t *suspect_json(const struct run *run, const struct suspect *suspect) {
    if (!suspect)
        return json_null();
    const struct stall *worst = suspect->worst;
    return json_pack("{so so so so so so}", "file", json_any_text(worst->culprit.file), "line",
                     line_json(&worst->culprit), "stalls", json_count(suspect->count), "total_ns",
                     json_count(suspect->total_ns), "worst_ns", json_count(worst->duration_ns),
                     "ns_per_s", json_rate(run, suspect->total_ns));
}

static json_t *pairing_json(const struct run runs[SIDE_COUNT], const struct pairing *pairing) {
    const struct stall *stall = pairing->sides[latest_side(pairing)]->worst;
    return json_pack(
        "{ss so so so ss ss? sb so so}", "change", change_name(pairing->change), "function",
        json_any_text(stall->culprit.function), "file", json_any_text(stall->culprit.file), "line",
        line_json(&stall->culprit), "phase", phase_name(stall->phase), "queue",
        stall->queue_known ? queue_name(stall->queue) : nullptr, "too_rare", pairing->too_rare,
        "before", suspect_json(&runs[BEFORE], pairing->sides[BEFORE]), "after",
        suspect_json(&runs[AFTER], pairing->sides[AFTER]));
}

void print_comparison_json(FILE *out, const struct comparison *comparison) {
    fprintf(out, "{\"format\": %d", JSON_FORMAT);
    print_member(out, "verdict", json_string(comparison->verdict));
    print_member(out, "stall_threshold_ns", json_count(comparison->threshold_ns));
    print_member(out, "before", run_json(&comparison->runs[BEFORE]));
    print_member(out, "after", run_json(&comparison->runs[AFTER]));
    fputs(",\n \"culprits\": [", out);
    for (guint i = 0; i < comparison->pairings->len; i++)
        print_element(out, i,
                      pairing_json(comparison->runs,
                                   &g_array_index(comparison->pairings, struct pairing, i)));
    fputs("]}\n", out);
}
