#include "collector/daemon/alerts.h"

#include "common/units.h"
#include "schemas/names.h"
#include "schemas/stall_json.h"

enum { PATIENCE_NS = 500 * NS_PER_MS };

struct alert {
    const struct alert_targets *targets;
    int64_t stall;
    bool is_end, announced;
    uint64_t made_ns;
    char *service;
    json_t *json;
};

struct alerts {
    struct store *store;
    const struct alert_targets *targets;
    GMutex lock;
    GQueue waiting; // In the order that things happened.
};

static json_t *wall_time_of(uint64_t source_ns) {
    const int64_t unix_us = g_get_real_time() - (int64_t)(monotonic_ns() - source_ns) / 1000;
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time = g_date_time_add(epoch, unix_us);
    g_autofree char *text = time ? g_date_time_format_iso8601(time) : nullptr;
    return json_any_text(text);
}

// All that is said if the trace cannot even be read.
static json_t *outline(const struct alerts *alerts, const struct loop_info *loop,
                       const struct stall *stall, bool is_end) {
    return json_pack(
        "{ss so so si sI sI so sI sI sb ss ss? sn sn sn sn sn s[]}", "event",
        is_end ? "stall_end" : "stall_begin", "began_at", wall_time_of(stall->start_ns), "service",
        json_any_text(service_of(loop)), "pid", loop->process.pid, "id", (json_int_t)stall->id,
        "loop", (json_int_t)stall->loop, "iteration",
        stall->iteration ? json_integer((json_int_t)stall->iteration) : json_null(), "start_ns",
        (json_int_t)store_time_ns(alerts->store, stall->start_ns), "duration_ns",
        (json_int_t)stall->duration_ns, "ongoing", stall->ongoing, "phase",
        phase_name(stall->phase), "queue", loop->queues_traced ? queue_name(stall->queue) : nullptr,
        "cause", "function", "file", "line", "request", "stack");
}

static int read_stall(struct trace_writer *writer, void *data) {
    struct alert *alert = data;
    if (alert->announced)
        return SQLITE_OK;
    struct stall_encoder *encoder = stall_encoder_open(writer_database(writer));
    if (encoder)
        json_object_update_new(alert->json, stall_json(encoder, alert->stall));
    stall_encoder_close(encoder);
    return SQLITE_OK;
}

static void announce(void *data) {
    struct alert *alert = data;
    const struct alert_targets *targets = alert->targets;
    alert->announced = true;
    if (alert->is_end)
        metrics_count_stall(
            targets->metrics, alert->service,
            json_string_value(json_object_get(alert->json, "cause")),
            (uint64_t)json_integer_value(json_object_get(alert->json, "duration_ns")));
    // In ASCII, so that no text from a traced program can steer a terminal.
    char *line = json_dumps(alert->json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(3));
    g_clear_pointer(&alert->json, json_decref);
    if (!line)
        return;
    metrics_add(targets->metrics, OWN_DROPPED_ALERTS, outlet_write(targets->lines, line));
    if (targets->hook && !alert->is_end && !hook_run(targets->hook, line))
        metrics_add(targets->metrics, OWN_SKIPPED_HOOKS, 1);
    free(line);
}

static void free_alert(void *data) {
    struct alert *alert = data;
    json_decref(alert->json);
    g_free(alert->service);
    g_free(alert);
}

// With the lock held, which keeps a stall's end from overtaking its beginning.
static void release(struct alerts *alerts, GList *link) {
    static const struct store_call call = {read_stall, announce, free_alert};
    struct store_job *job = store_job_new(JOB_URGENT);
    store_job_call(job, &call, link->data, sizeof(struct alert));
    g_queue_delete_link(&alerts->waiting, link);
    store_submit(alerts->store, job);
}

static void release_older(struct alerts *alerts, uint64_t made_before_ns) {
    g_mutex_lock(&alerts->lock);
    for (GList *link;
         (link = alerts->waiting.head) && ((struct alert *)link->data)->made_ns < made_before_ns;)
        release(alerts, link);
    g_mutex_unlock(&alerts->lock);
}

struct alerts *alerts_open(struct store *store, const struct alert_targets *targets) {
    struct alerts *alerts = g_new0(struct alerts, 1);
    alerts->store = store;
    alerts->targets = targets;
    g_mutex_init(&alerts->lock);
    return alerts;
}

void alerts_close(struct alerts *alerts) {
    if (!alerts)
        return;
    release_older(alerts, UINT64_MAX);
    g_mutex_clear(&alerts->lock);
    g_free(alerts);
}

void alerts_take_stall(struct alerts *alerts, const struct loop_info *loop,
                       const struct stall *stall, enum stall_stage stage) {
    // A loop that was found dead has a stall for its last moments, however short.
    if (stage == STALL_GROWN || stall->phase == PHASE_STARTUP ||
        stall->duration_ns < store_threshold_ns(alerts->store))
        return;
    const bool is_end = stage == STALL_ENDED;
    if (is_end)
        metrics_stall_ends(alerts->targets->metrics, stall);
    else
        metrics_stall_begins(alerts->targets->metrics, service_of(loop), stall);
    struct alert *alert = g_new(struct alert, 1);
    *alert = (struct alert){.targets = alerts->targets,
                            .stall = stall->id,
                            .is_end = is_end,
                            .made_ns = monotonic_ns(),
                            .service = g_strdup(service_of(loop)),
                            .json = outline(alerts, loop, stall, is_end)};
    g_mutex_lock(&alerts->lock);
    g_queue_push_tail(&alerts->waiting, alert);
    g_mutex_unlock(&alerts->lock);
}

void alerts_take_answer(struct alerts *alerts, const struct stall_question *question) {
    g_mutex_lock(&alerts->lock);
    for (GList *link = alerts->waiting.head, *next; link; link = next) {
        next = link->next;
        const struct alert *alert = link->data;
        if (alert->stall == question->stall && (question->last || !alert->is_end))
            release(alerts, link);
    }
    g_mutex_unlock(&alerts->lock);
}

void alerts_hurry(struct alerts *alerts) {
    release_older(alerts, monotonic_ns() - PATIENCE_NS);
}
