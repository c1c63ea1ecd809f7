#include "collector/totals.h"

#include "schemas/names.h"

struct pool_totals {
    uint64_t jobs, full_run_ns;
    struct span_totals waits, runs;
};

static struct pool_totals *pool_of(struct totals *totals, uint32_t argument) {
    if (!totals->pool)
        totals->pool = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    struct pool_totals *pool = g_hash_table_lookup(totals->pool, GUINT_TO_POINTER(argument));
    if (!pool) {
        pool = g_new0(struct pool_totals, 1);
        g_hash_table_insert(totals->pool, GUINT_TO_POINTER(argument), pool);
    }
    return pool;
}

static void count_run_in_full_pool(struct totals *totals, struct pool_run *run) {
    const uint64_t from_ticks = MAX(run->from_ticks, totals->pool_history.full_from_ticks);
    const uint64_t to_ticks = MIN(run->to_ticks, totals->pool_history.full_to_ticks);
    if (from_ticks >= to_ticks)
        return;
    pool_of(totals, run->argument)->full_run_ns += ticks_to_ns(to_ticks - from_ticks);
    run->from_ticks = to_ticks;
}

static void add_long_wait(struct totals *totals, uint64_t from_ticks, uint64_t to_ticks) {
    struct pool_history *history = &totals->pool_history;
    if (from_ticks > history->full_to_ticks || from_ticks < history->full_from_ticks)
        history->full_from_ticks = from_ticks;
    history->full_to_ticks = MAX(history->full_to_ticks, to_ticks);
    for (size_t i = 0; i < POOL_RUNS_KEPT; i++)
        count_run_in_full_pool(totals, &history->runs[i]);
}

static void add_run(struct totals *totals, struct pool_run run) {
    struct pool_history *history = &totals->pool_history;
    count_run_in_full_pool(totals, &run);
    history->runs[history->run_count++ % POOL_RUNS_KEPT] = run;
}

void totals_add_job(struct totals *totals, const struct event *event, uint64_t now_ticks,
                    uint64_t threshold_ticks) {
    struct pool_totals *pool = pool_of(totals, event->argument);
    pool->jobs++;
    if (event->operand_count <= JOB_FINISHED_AGO)
        return;
    const uint64_t queued = event->operands[JOB_QUEUED_AGO];
    const uint64_t started = MIN(event->operands[JOB_STARTED_AGO], queued);
    const uint64_t finished = MIN(event->operands[JOB_FINISHED_AGO], started);
    span_totals_add(&pool->waits, ticks_to_ns(queued - started));
    span_totals_add(&pool->runs, ticks_to_ns(started - finished));
    histogram_add(&totals->histograms[METRIC_POOL_WAIT], ticks_to_ns(queued - started));
    if (queued - started >= threshold_ticks)
        add_long_wait(totals, now_ticks - MIN(queued, now_ticks),
                      now_ticks - MIN(started, now_ticks));
    add_run(totals, (struct pool_run){now_ticks - MIN(started, now_ticks),
                                      now_ticks - MIN(finished, now_ticks), event->argument});
}

uint64_t totals_busy_ns(const struct totals *totals) {
    uint64_t ticks = 0;
    for (int cell = 0; cell < CELL_COUNT; cell++)
        ticks += totals->busy_ticks[cell];
    return ticks_to_ns(ticks);
}

static void store_cells(struct totals *totals, int64_t loop, struct store_job *job) {
    for (uint32_t cell = 0; cell < CELL_COUNT; cell++) {
        if (!totals->busy_ticks[cell] && !totals->counts[cell])
            continue;
        JOB_SQL(job,
                "INSERT INTO phase_totals VALUES (?, ?, ?, ?4, ?5, ?6) ON CONFLICT DO UPDATE"
                " SET busy_ns = busy_ns + ?4, count = count + ?5, jobs = jobs + ?6",
                SQL_INT(loop), SQL_TEXT(phase_name(cell / QUEUE_COUNT)),
                SQL_TEXT(queue_name(cell % QUEUE_COUNT)),
                SQL_INT(ticks_to_ns(totals->busy_ticks[cell])), SQL_INT(totals->counts[cell]),
                SQL_INT(totals->jobs[cell]));
        totals->busy_ticks[cell] = totals->counts[cell] = totals->jobs[cell] = 0;
    }
}

// `sql` takes the loop, a key, and the three totals.
static void store_spans(struct span_totals *spans, const char *sql, int64_t loop,
                        struct sql_value key, struct store_job *job) {
    JOB_SQL(job, sql, SQL_INT(loop), key, SQL_INT(spans->count), SQL_INT(spans->busy_ns),
            SQL_INT(spans->max_ns));
    *spans = (struct span_totals){};
}

static void store_sites_and_gc(struct totals *totals, int64_t loop, struct store_job *job) {
    for (uint32_t site = 0; site < SITE_COUNT; site++) {
        if (totals->sites[site].count)
            store_spans(&totals->sites[site],
                        "INSERT INTO callbacks (loop, site, kind, calls, busy_ns, max_ns)"
                        " VALUES (?, ?, 'unknown', ?3, ?4, ?5) ON CONFLICT DO UPDATE SET"
                        " calls = calls + ?3, busy_ns = busy_ns + ?4, max_ns = max(max_ns, ?5)",
                        loop, SQL_INT(site), job);
    }
    for (uint32_t kind = 0; kind < GC_KIND_COUNT; kind++) {
        if (totals->gc[kind].count)
            store_spans(&totals->gc[kind],
                        "INSERT INTO gc_totals VALUES (?, ?, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET"
                        " pauses = pauses + ?3, busy_ns = busy_ns + ?4, max_ns = max(max_ns, ?5)",
                        loop, SQL_TEXT(gc_kind_name(kind)), job);
    }
}

static const char *job_kind_name(uint32_t kind) {
    static const char *const names[] = {"work", "fs", "getaddrinfo", "getnameinfo", "random"};
    return kind < G_N_ELEMENTS(names) ? names[kind] : "unknown";
}

static void store_pool(GHashTable *pools, int64_t loop, struct store_job *job) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, pools);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const uint32_t argument = GPOINTER_TO_UINT(key);
        const struct pool_totals *pool = value;
        JOB_SQL(job,
                "INSERT INTO pool_totals VALUES (?, ?, ?, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT"
                " DO UPDATE SET jobs = jobs + ?4, timed = timed + ?5, wait_ns = wait_ns + ?6,"
                " max_wait_ns = max(max_wait_ns, ?7), run_ns = run_ns + ?8,"
                " max_run_ns = max(max_run_ns, ?9), full_run_ns = full_run_ns + ?10",
                SQL_INT(loop), SQL_TEXT(job_kind_name(argument >> JOB_KIND_SHIFT)),
                SQL_INT(argument % SITE_COUNT), SQL_INT(pool->jobs), SQL_INT(pool->waits.count),
                SQL_INT(pool->waits.busy_ns), SQL_INT(pool->waits.max_ns),
                SQL_INT(pool->runs.busy_ns), SQL_INT(pool->runs.max_ns),
                SQL_INT(pool->full_run_ns));
    }
    g_hash_table_remove_all(pools);
}

static void store_histogram(struct histogram *histogram, const char *metric, int64_t loop,
                            struct store_job *job) {
    for (uint32_t bucket = 0; bucket <= histogram_bucket(histogram->max_ns); bucket++) {
        if (!histogram->buckets[bucket])
            continue;
        JOB_SQL(job,
                "INSERT INTO histograms VALUES (?, ?, ?, ?4)"
                " ON CONFLICT DO UPDATE SET count = count + ?4",
                SQL_INT(loop), SQL_TEXT(metric), SQL_INT(histogram_low_ns(bucket)),
                SQL_INT(histogram->buckets[bucket]));
        histogram->buckets[bucket] = 0;
    }
    JOB_SQL(job,
            "INSERT INTO histogram_totals VALUES (?, ?, ?3, ?4)"
            " ON CONFLICT DO UPDATE SET sum_ns = sum_ns + ?3, max_ns = max(max_ns, ?4)",
            SQL_INT(loop), SQL_TEXT(metric), SQL_INT(histogram->sum_ns),
            SQL_INT(histogram->max_ns));
    histogram->count = histogram->sum_ns = histogram->max_ns = 0;
}

void totals_store(struct totals *totals, int64_t loop, struct store_job *job) {
    store_cells(totals, loop, job);
    store_sites_and_gc(totals, loop, job);
    if (totals->pool)
        store_pool(totals->pool, loop, job);
    for (uint32_t metric = 0; metric < METRIC_COUNT; metric++) {
        if (totals->histograms[metric].count)
            store_histogram(&totals->histograms[metric], metric_name(metric), loop, job);
    }
    totals->waiting_ticks = totals->nested_runs = totals->lost_events = 0;
}

void totals_release(struct totals *totals) {
    g_clear_pointer(&totals->pool, g_hash_table_unref);
}

void store_handles(const struct event *event, int64_t loop, int64_t seen_ns,
                   struct store_job *job) {
    static const char sql[] = "INSERT OR REPLACE INTO handles VALUES (?, ?, ?, ?, ?)";
    JOB_SQL(job, "DELETE FROM handles WHERE loop = ?", SQL_INT(loop));
    if (event->operand_count && event->operands[0])
        JOB_SQL(job, sql, SQL_INT(loop), SQL_TEXT("request"), SQL_INT(event->operands[0]), SQL_NULL,
                SQL_INT(seen_ns));
    for (uint32_t at = 1; at + ALIVE_OPERANDS <= event->operand_count; at += ALIVE_OPERANDS) {
        const uint64_t *type = &event->operands[at];
        JOB_SQL(job, sql, SQL_INT(loop), SQL_TEXT(handle_type_name((uint32_t)type[ALIVE_TYPE])),
                SQL_INT(type[ALIVE_COUNT]), SQL_INT_IF(type[ALIVE_DETAIL], type[ALIVE_DETAIL] - 1),
                SQL_INT(seen_ns));
    }
}
