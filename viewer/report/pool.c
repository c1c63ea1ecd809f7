#include "viewer/report/pool.h"

#include "viewer/wording.h"

static void add_row(struct pool_work *work, const struct row *row) {
    work->jobs += row_count(row, 3);
    work->timed += row_count(row, 4);
    work->wait_ns += row_count(row, 5);
    work->max_wait_ns = MAX(work->max_wait_ns, row_count(row, 6));
    work->run_ns += row_count(row, 7);
    work->max_run_ns = MAX(work->max_run_ns, row_count(row, 8));
    work->full_run_ns += row_count(row, 9);
}

// Takes the label.
static struct pool_work *find_kind(GArray *kinds, GHashTable *numbers, char *label) {
    const guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, label));
    if (number) {
        g_free(label);
        return &g_array_index(kinds, struct pool_work, number - 1);
    }
    const struct pool_work work = {.label = label};
    g_array_append_val(kinds, work);
    g_hash_table_insert(numbers, label, GUINT_TO_POINTER(kinds->len));
    return &g_array_index(kinds, struct pool_work, kinds->len - 1);
}

static int by_run_time(const void *left, const void *right) {
    const struct pool_work *a = left, *b = right;
    return (a->run_ns < b->run_ns) - (a->run_ns > b->run_ns);
}

void pool_gather(struct pool *pool, const struct findings *findings) {
    *pool = (struct pool){.kinds = g_array_new(FALSE, FALSE, sizeof(struct pool_work))};
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    TRACE_ROWS (row, findings->trace,
                "SELECT loop, kind, detail, jobs, timed, wait_ns, max_wait_ns, run_ns, max_run_ns, "
                "full_run_ns FROM pool_totals WHERE" IN_SCOPE,
                findings->scope) {
        const int kind = row_id(&row, 1, job_kind_label, JOB_KIND_COUNT, JOB_KIND_COUNT);
        char *label = job_label(findings->trace, row_int(&row, 0), (enum job_kind)kind,
                                (uint32_t)row_int(&row, 2));
        add_row(find_kind(pool->kinds, numbers, label), &row);
        add_row(&pool->all, &row);
    }
    g_array_sort(pool->kinds, by_run_time);
    // A job also waits when the machine is too busy to run an idle pool thread.
    pool->was_full = pool->kinds->len &&
                     pool->all.max_wait_ns >= trace_info(findings->trace)->stall_threshold_ns &&
                     pool->all.run_ns >= pool->all.max_wait_ns;
    for (guint i = 0; i < findings->loops->len; i++)
        pool->in_flight += findings_loop(findings, i)->jobs_in_flight;
}

void pool_free(struct pool *pool) {
    for (guint i = 0; i < pool->kinds->len; i++)
        g_free(g_array_index(pool->kinds, struct pool_work, i).label);
    g_array_unref(pool->kinds);
}
