// The report is written a loop or a stall at a time, each on a line of its own.
#include "viewer/report/json.h"

#include "schemas/names.h"
#include "schemas/stall_json.h"
#include "viewer/report/pool.h"
#include "viewer/report/profile.h"

json_t *json_count(uint64_t count) {
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static json_t *count_if(bool known, uint64_t count) {
    return known ? json_count(count) : json_null();
}

json_t *json_percentiles(const struct histogram *histogram) {
    const bool known = histogram->count > 0;
    return json_pack("{so so so so so so}", "count", json_count(histogram->count), "p50_ns",
                     count_if(known, histogram_percentile_ns(histogram, 50)), "p90_ns",
                     count_if(known, histogram_percentile_ns(histogram, 90)), "p99_ns",
                     count_if(known, histogram_percentile_ns(histogram, 99)), "p999_ns",
                     count_if(known, histogram_percentile_ns(histogram, 99.9)), "max_ns",
                     count_if(known, histogram->max_ns));
}

static json_t *rows_json(struct trace *trace, const char *sql, int64_t loop) {
    json_t *rows = json_array();
    TRACE_ROWS (row, trace, sql, loop)
        json_array_append_new(rows, json_of_row(row.statement));
    return rows;
}

static json_t *phases_json(const struct loop *loop, const struct totals *totals) {
    json_t *phases = json_object();
    const enum phase end = loop->order == ORDER_BROWSER ? PHASE_COUNT : LIBUV_PHASE_COUNT;
    for (enum phase phase = 0; phase < end; phase++)
        json_object_set_new(phases, phase_name(phase),
                            json_pack("{so so}", "busy_ns", json_count(totals->phase_ns[phase]),
                                      "callbacks",
                                      json_count(totals->cells[phase][QUEUE_NONE].count)));
    return phases;
}

static json_t *queues_json(const struct loop *loop, const struct totals *totals) {
    json_t *queues = json_object();
    for (enum queue queue = QUEUE_NEXTTICK; queue < QUEUE_COUNT; queue++) {
        const struct work *work = &totals->queues[queue];
        const bool known = loop->queues_traced || work->count;
        json_object_set_new(queues, queue_name(queue),
                            json_pack("{so so so}", "drains", count_if(known, work->count), "jobs",
                                      count_if(known, work->jobs), "busy_ns",
                                      count_if(known, work->busy_ns)));
    }
    return queues;
}

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, key, value);
}

static void put_loop_tables(json_t *object, struct trace *trace, const struct loop *loop) {
    struct totals totals;
    trace_totals(trace, loop->id, &totals);
    put(object, "phases", phases_json(loop, &totals));
    put(object, "queues", queues_json(loop, &totals));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        struct histogram histogram;
        trace_histogram(trace, loop->id, metric, &histogram);
        put(object, metric_name(metric), json_percentiles(&histogram));
    }
    put(object, "gc",
        rows_json(trace, "SELECT kind, pauses, busy_ns, max_ns FROM gc_totals WHERE loop = ?1",
                  loop->id));
    put(object, "alive",
        rows_json(trace, "SELECT type, count, detail, seen_ns FROM handles WHERE loop = ?1",
                  loop->id));
    put(object, "degraded",
        rows_json(trace, "SELECT feature, reason FROM degraded WHERE loop = ?1", loop->id));
}

static json_t *loop_json(struct trace *trace, const struct loop *loop) {
    json_t *object = json_object();
    put(object, "id", json_integer(loop->id));
    put(object, "pid", json_integer(loop->pid));
    put(object, "tid", json_integer(loop->tid));
    put(object, "role", json_string(role_name(loop->role)));
    put(object, "program", json_any_text(loop->program));
    put(object, "script", json_any_text(loop->script));
    put(object, "runtime", json_any_text(loop->runtime));
    put(object, "libuv", json_any_text(loop->libuv));
    put(object, "phase_order", json_string(phase_order_name(loop->order)));
    put(object, "start_ns", json_count(loop->start_ns));
    put(object, "end_ns", json_count(loop->end_ns));
    put(object, "ended", json_boolean(loop->ended));
    put(object, "iterations", json_count(loop->iterations));
    put(object, "nested_runs", json_count(loop->nested_runs));
    put(object, "busy_ns", json_count(loop->busy_ns));
    put(object, "waiting_ns", json_count(loop->waiting_ns));
    put(object, "lost_events", json_count(loop->lost_events));
    put_loop_tables(object, trace, loop);
    return object;
}

static void put_pool_work(json_t *object, const struct pool_work *work) {
    const bool known = work->timed || !work->jobs;
    put(object, "jobs", json_count(work->jobs));
    put(object, "max_wait_ns", count_if(known, work->max_wait_ns));
    put(object, "wait_ns", count_if(known, work->wait_ns));
    put(object, "max_run_ns", count_if(known, work->max_run_ns));
    put(object, "run_ns", count_if(known, work->run_ns));
}

static json_t *pool_json(const struct findings *findings) {
    struct pool pool;
    pool_gather(&pool, findings);
    json_t *object = json_object(), *kinds = json_array();
    put_pool_work(object, &pool.all);
    put(object, "in_flight", json_count(pool.in_flight));
    for (guint i = 0; i < pool.kinds->len; i++) {
        const struct pool_work *work = &g_array_index(pool.kinds, struct pool_work, i);
        json_t *kind = json_pack("{so}", "kind", json_any_text(work->label));
        put_pool_work(kind, work);
        json_array_append_new(kinds, kind);
    }
    put(object, "kinds", kinds);
    pool_free(&pool);
    return object;
}

static json_t *place_json(const struct profile_place *place) {
    json_t *functions = json_array();
    for (guint i = 0; i < place->entries->len; i++) {
        const struct profile_entry *entry = &g_array_index(place->entries, struct profile_entry, i);
        json_t *function = json_object();
        put(function, "function", json_any_text(entry->frame.function));
        put(function, "file", json_any_text(entry->frame.file));
        put(function, "line", count_if(entry->frame.line, (uint64_t)entry->frame.line));
        put(function, "self_ns", json_count(entry->self_ns));
        put(function, "total_ns", json_count(entry->total_ns));
        put(function, "native_call", json_any_text(entry->native_call));
        json_array_append_new(functions, function);
    }
    return json_pack("{ss ss so so}", "phase", phase_name(place->phase), "queue",
                     queue_name(place->queue), "sampled_ns", json_count(place->sampled_ns),
                     "functions", functions);
}

static json_t *profile_json(const struct findings *findings) {
    if (!trace_info(findings->trace)->profiled)
        return json_null();
    g_autoptr(GArray) places = profile_gather(findings);
    json_t *array = json_array();
    for (guint i = 0; i < places->len; i++)
        json_array_append_new(array, place_json(&g_array_index(places, struct profile_place, i)));
    return array;
}

static json_t *notices_json(struct trace *trace) {
    json_t *notices = json_array();
    TRACE_ROWS (row, trace, "SELECT text FROM notices")
        json_array_append_new(notices, json_of_column(row.statement, 0));
    return notices;
}

void print_member(FILE *out, const char *key, json_t *value) {
    fprintf(out, ",\n \"%s\": ", key);
    json_dumpf(value, out, JSON_STYLE);
    json_decref(value);
}

void print_element(FILE *out, size_t index, json_t *value) {
    fputs(index ? ",\n  " : "\n  ", out);
    json_dumpf(value, out, JSON_STYLE);
    json_decref(value);
}

static void print_loops(const struct findings *findings, FILE *out) {
    fputs(",\n \"loops\": [", out);
    for (guint i = 0; i < findings->loops->len; i++)
        print_element(out, i, loop_json(findings->trace, findings_loop(findings, i)));
    fputs("]", out);
}

static void print_stalls(const struct findings *findings, FILE *out) {
    struct trace *trace = findings->trace;
    struct stall_encoder *encoder = stall_encoder_open(trace_database(trace));
    size_t printed = 0;
    if (!encoder)
        trace_read_failed(trace);
    fputs(",\n \"stalls\": [", out);
    TRACE_ROWS (row, trace, "SELECT id FROM stalls WHERE" IN_SCOPE "ORDER BY start_ns, id",
                findings->scope) {
        trace_begin_read(trace);
        json_t *stall = stall_json(encoder, row_int(&row, 0));
        if (stall)
            print_element(out, printed++, stall);
        else
            trace_damaged(trace, "a stall cannot be read");
    }
    fputs("]", out);
    stall_encoder_close(encoder);
}

void print_json_report(const struct findings *findings, FILE *out) {
    const struct trace_info *info = trace_info(findings->trace);
    fprintf(out, "{\"format\": %d", JSON_FORMAT);
    print_member(out, "verdict", json_string(findings->worst ? "BLOCKED" : "OK"));
    print_member(out, "source", json_any_text(info->source));
    print_member(out, "complete", json_boolean(info->complete));
    print_member(out, "start_unix_ns", json_count(info->start_unix_ns));
    print_member(out, "duration_ns", json_count(info->end_ns));
    print_member(out, "stall_threshold_ns", json_count(info->stall_threshold_ns));
    print_member(out, "lost_events", json_count(info->lost_events));
    print_member(out, "dropped_chunks", json_count(info->dropped_chunks));
    print_member(out, "notices", notices_json(findings->trace));
    print_loops(findings, out);
    print_stalls(findings, out);
    print_member(out, "pool", pool_json(findings));
    print_member(out, "profile", profile_json(findings));
    fputs("}\n", out);
}
