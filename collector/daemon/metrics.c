#include "collector/daemon/metrics.h"

#include "common/text.h"
#include "common/units.h"
#include "schemas/names.h"

#include <inttypes.h>
#include <stdatomic.h>

// Services past the limit share the label "other". One that has been gone a while frees its place.
enum { MAX_SERVICES = 32, FORGET_AFTER_S = 600 };

static const uint64_t bounds_us[] = {100,    250,    500,     1000,    2500,
                                     5000,   10000,  25000,   50000,   100000,
                                     250000, 500000, 1000000, 2500000, 10000000};
static const char *const causes[] = {"cpu", "wait", "gc", "descheduled", "unknown"};
enum { BOUND_COUNT = G_N_ELEMENTS(bounds_us), CAUSE_COUNT = G_N_ELEMENTS(causes) };

struct service {
    char *label; // service="NAME"
    uint64_t seen_ns, stall_age_ns, waiting_ns, gc_ns, lost_events;
    uint64_t busy_ns[CELL_COUNT];
    uint64_t stalls[CAUSE_COUNT], stalled_ns[CAUSE_COUNT];
    struct distribution {
        uint64_t buckets[BOUND_COUNT + 1], sum_ns;
    } distributions[METRIC_COUNT];
};

struct open_stall {
    int64_t id;
    uint64_t start_ns;
    char service[];
};

struct metrics {
    _Atomic uint64_t own[OWN_COUNT];
    GMutex lock;          // Guards the rest.
    GHashTable *services; // By name.
    GHashTable *stalls;   // Those under way, by id.
};

static void free_service(void *service) {
    g_free(((struct service *)service)->label);
    g_free(service);
}

struct metrics *metrics_open() {
    struct metrics *metrics = g_new0(struct metrics, 1);
    g_mutex_init(&metrics->lock);
    metrics->services = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_service);
    metrics->stalls = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free);
    return metrics;
}

void metrics_close(struct metrics *metrics) {
    if (!metrics)
        return;
    g_hash_table_unref(metrics->services);
    g_hash_table_unref(metrics->stalls);
    g_mutex_clear(&metrics->lock);
    g_free(metrics);
}

const char *service_of(const struct loop_info *loop) {
    const struct process_info *process = &loop->process;
    return process->script && *process->script ? process->script : process->program;
}

static char *label_of(const char *name) {
    g_autofree char *safe = text_escape(name, false);
    GString *label = g_string_new(safe);
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "\"", "\\\"", 0);
    g_string_append_c(g_string_prepend(label, "service=\""), '"');
    return g_string_free(label, FALSE);
}

static gboolean is_forgotten(void *, void *service, void *now_ns) {
    return ((struct service *)service)->seen_ns + FORGET_AFTER_S * NS_PER_S < *(uint64_t *)now_ns;
}

static struct service *find_service(struct metrics *metrics, const char *name) {
    uint64_t now_ns = monotonic_ns();
    if (!g_hash_table_contains(metrics->services, name)) {
        g_hash_table_foreach_remove(metrics->services, is_forgotten, &now_ns);
        name = g_hash_table_size(metrics->services) < MAX_SERVICES ? name : "other";
    }
    struct service *service = g_hash_table_lookup(metrics->services, name);
    if (!service) {
        service = g_new0(struct service, 1);
        service->label = label_of(name);
        g_hash_table_insert(metrics->services, g_strdup(name), service);
    }
    service->seen_ns = now_ns;
    return service;
}

static void add_histogram(struct distribution *distribution, const struct histogram *histogram) {
    distribution->sum_ns += histogram->sum_ns;
    size_t bound = 0;
    for (uint32_t bucket = 0; bucket <= histogram_bucket(histogram->max_ns); bucket++) {
        const uint64_t middle_ns = (histogram_low_ns(bucket) + histogram_low_ns(bucket + 1)) / 2;
        while (bound < BOUND_COUNT && middle_ns > bounds_us[bound] * NS_PER_US)
            bound++;
        distribution->buckets[bound] += histogram->buckets[bucket];
    }
}

void metrics_add_totals(struct metrics *metrics, const char *name, const struct totals *totals) {
    g_mutex_lock(&metrics->lock);
    struct service *service = find_service(metrics, name);
    service->waiting_ns += ticks_to_ns(totals->waiting_ticks);
    service->lost_events += totals->lost_events;
    for (int cell = 0; cell < CELL_COUNT; cell++)
        service->busy_ns[cell] += ticks_to_ns(totals->busy_ticks[cell]);
    for (int kind = 0; kind < GC_KIND_COUNT; kind++)
        service->gc_ns += totals->gc[kind].busy_ns;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        add_histogram(&service->distributions[metric], &totals->histograms[metric]);
    g_mutex_unlock(&metrics->lock);
}

void metrics_stall_begins(struct metrics *metrics, const char *service, const struct stall *stall) {
    const size_t size = strlen(service) + 1;
    struct open_stall *open = g_malloc(sizeof *open + size);
    *open = (struct open_stall){stall->id, stall->start_ns};
    memcpy(open->service, service, size);
    g_mutex_lock(&metrics->lock);
    g_hash_table_replace(metrics->stalls, &open->id, open);
    g_mutex_unlock(&metrics->lock);
}

void metrics_stall_ends(struct metrics *metrics, const struct stall *stall) {
    g_mutex_lock(&metrics->lock);
    g_hash_table_remove(metrics->stalls, &stall->id);
    g_mutex_unlock(&metrics->lock);
}

void metrics_count_stall(struct metrics *metrics, const char *name, const char *cause,
                         uint64_t duration_ns) {
    size_t index = 0;
    while (index < CAUSE_COUNT - 1 && g_strcmp0(causes[index], cause) != 0)
        index++;
    g_mutex_lock(&metrics->lock);
    struct service *service = find_service(metrics, name);
    service->stalls[index]++;
    service->stalled_ns[index] += duration_ns;
    g_mutex_unlock(&metrics->lock);
}

void metrics_set(struct metrics *metrics, enum own_metric metric, uint64_t value) {
    metrics->own[metric] = value;
}

void metrics_add(struct metrics *metrics, enum own_metric metric, uint64_t value) {
    metrics->own[metric] += value;
}

struct family;
typedef void (*series_writer)(GString *out, const struct family *family,
                              const struct service *service);

struct family {
    const char *name, *type, *help;
    series_writer write;
    size_t member; // The offset in struct service of what it shows.
};

static const void *member_of(const struct family *family, const struct service *service) {
    return (const char *)service + family->member;
}

static double seconds(uint64_t ns) {
    return (double)ns / (double)NS_PER_S;
}

static void write_seconds(GString *out, const struct family *family,
                          const struct service *service) {
    g_string_append_printf(out, "%s{%s} %.9f\n", family->name, service->label,
                           seconds(*(const uint64_t *)member_of(family, service)));
}

static void write_count(GString *out, const struct family *family, const struct service *service) {
    g_string_append_printf(out, "%s{%s} %" PRIu64 "\n", family->name, service->label,
                           *(const uint64_t *)member_of(family, service));
}

static void write_cells(GString *out, const struct family *family, const struct service *service) {
    for (uint32_t cell = 0; cell < CELL_COUNT; cell++) {
        if (service->busy_ns[cell])
            g_string_append_printf(out, "%s{%s,phase=\"%s\",queue=\"%s\"} %.9f\n", family->name,
                                   service->label, phase_name(cell / QUEUE_COUNT),
                                   queue_name(cell % QUEUE_COUNT), seconds(service->busy_ns[cell]));
    }
}

// Every cause is there from the start, so that increase() sees the first stall too.
static void write_causes(GString *out, const struct family *family, const struct service *service) {
    const uint64_t *values = member_of(family, service);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        g_string_append_printf(
            out, "%s{%s,cause=\"%s\"} %.15g\n", family->name, service->label, causes[cause],
            values == service->stalls ? (double)values[cause] : seconds(values[cause]));
}

static void write_histogram(GString *out, const struct family *family,
                            const struct service *service) {
    const struct distribution *distribution = member_of(family, service);
    const char *name = family->name, *label = service->label;
    uint64_t count = 0;
    for (size_t bound = 0; bound < BOUND_COUNT; bound++) {
        count += distribution->buckets[bound];
        g_string_append_printf(out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, label,
                               seconds(bounds_us[bound] * NS_PER_US), count);
    }
    count += distribution->buckets[BOUND_COUNT];
    g_string_append_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, label, count);
    g_string_append_printf(out, "%s_sum{%s} %.9f\n", name, label, seconds(distribution->sum_ns));
    g_string_append_printf(out, "%s_count{%s} %" PRIu64 "\n", name, label, count);
}

#define MEMBER(name) offsetof(struct service, name)

static const struct family families[] = {
    {"uvtrace_stall_age_seconds", "gauge",
     "Age of the oldest stall in progress; 0 if there is none.", write_seconds,
     MEMBER(stall_age_ns)},
    {"uvtrace_stalls_total", "counter", "Stalls that have ended, after start-up.", write_causes,
     MEMBER(stalls)},
    {"uvtrace_stalled_seconds_total", "counter", "Time in stalls that have ended.", write_causes,
     MEMBER(stalled_ns)},
    {"uvtrace_busy_seconds_total", "counter", "Time in which loops worked.", write_cells, 0},
    {"uvtrace_waiting_seconds_total", "counter", "Time in which loops waited for work.",
     write_seconds, MEMBER(waiting_ns)},
    {"uvtrace_gc_pause_seconds_total", "counter", "Time in garbage collection pauses.",
     write_seconds, MEMBER(gc_ns)},
    {"uvtrace_lost_events_total", "counter", "Events that were overwritten before they were read.",
     write_count, MEMBER(lost_events)},
    {"uvtrace_iteration_busy_seconds", "histogram", "Busy time of each iteration.", write_histogram,
     MEMBER(distributions[METRIC_ITERATION])},
    {"uvtrace_timer_lateness_seconds", "histogram", "How late each libuv timer ran.",
     write_histogram, MEMBER(distributions[METRIC_LATENESS])},
    {"uvtrace_pool_wait_seconds", "histogram", "How long each job waited for a pool thread.",
     write_histogram, MEMBER(distributions[METRIC_POOL_WAIT])},
};

static const struct family own_families[OWN_COUNT] = {
    {"uvtrace_threads", "gauge", "Threads that are being traced."},
    {"uvtrace_store_failing", "gauge", "1 while the trace cannot be written."},
    {"uvtrace_dropped_alerts_total", "counter", "JSON lines dropped because stdout was not read."},
    {"uvtrace_skipped_hooks_total", "counter",
     "Stalls that the --on-stall rate limit passed over."},
};

static void write_heading(GString *out, const struct family *family) {
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                           family->name, family->type);
}

static void find_stall_ages(struct metrics *metrics) {
    GHashTableIter each;
    void *value = nullptr;
    for (g_hash_table_iter_init(&each, metrics->services);
         g_hash_table_iter_next(&each, nullptr, &value);)
        ((struct service *)value)->stall_age_ns = 0;
    const uint64_t now_ns = monotonic_ns();
    for (g_hash_table_iter_init(&each, metrics->stalls);
         g_hash_table_iter_next(&each, nullptr, &value);) {
        const struct open_stall *stall = value;
        struct service *service = find_service(metrics, stall->service);
        service->stall_age_ns = MAX(service->stall_age_ns, now_ns - MIN(stall->start_ns, now_ns));
    }
}

char *metrics_text(struct metrics *metrics) {
    GString *out = g_string_new(nullptr);
    g_mutex_lock(&metrics->lock);
    find_stall_ages(metrics);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        write_heading(out, &families[i]);
        GHashTableIter each;
        g_hash_table_iter_init(&each, metrics->services);
        for (void *service = nullptr; g_hash_table_iter_next(&each, nullptr, &service);)
            families[i].write(out, &families[i], service);
    }
    g_mutex_unlock(&metrics->lock);
    for (int metric = 0; metric < OWN_COUNT; metric++) {
        write_heading(out, &own_families[metric]);
        g_string_append_printf(out, "%s %" PRIu64 "\n", own_families[metric].name,
                               (uint64_t)metrics->own[metric]);
    }
    return g_string_free(out, FALSE);
}
