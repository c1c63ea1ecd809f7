#include "collector/daemon/resume.h"

#include "collector/traced_thread.h"

#include <unistd.h>
#include <uv.h>

// A sequence number is left out, because the chunks that were still in memory never came.
static const char cursors_sql[] =
    "SELECT c.ring, c.slot, c.events, l.id, l.end_ns,"
    " (SELECT max(sequence) + 2 FROM chunks WHERE loop = l.id), s.id, s.start_ns"
    " FROM ring_cursors c JOIN loops l ON l.id = c.loop LEFT JOIN stalls s ON s.ongoing AND s.id ="
    " (SELECT id FROM stalls WHERE loop = l.id ORDER BY start_ns DESC)";

enum { RING, SLOT, EVENTS, LOOP, END_NS, NEXT_SEQUENCE, STALL, STALL_START_NS };

struct loading {
    const struct store *store;
    int folder_fd;
    GHashTable *resumes;
    struct store_job *clearing; // Of the rows whose rings are gone.
    uv_sem_t done;
};

static uint64_t source_ns(const struct loading *loading, sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column) - (uint64_t)store_time_ns(loading->store, 0);
}

static void take_cursor(struct loading *loading, sqlite3_stmt *row) {
    const char *name = (const char *)sqlite3_column_text(row, RING);
    const int64_t loop = sqlite3_column_int64(row, LOOP);
    if (!name || faccessat(loading->folder_fd, name, F_OK, 0) < 0) {
        JOB_SQL(loading->clearing, "UPDATE loops SET ended = 1 WHERE id = ?", SQL_INT(loop));
        JOB_SQL(loading->clearing, "DELETE FROM ring_cursors WHERE loop = ?", SQL_INT(loop));
        return;
    }
    struct ring_resume *resume = g_hash_table_lookup(loading->resumes, name);
    if (!resume) {
        resume = g_new0(struct ring_resume, 1);
        g_hash_table_insert(loading->resumes, g_strdup(name), resume);
    }
    const uint64_t events = (uint64_t)sqlite3_column_int64(row, EVENTS);
    resume->events = MAX(resume->events, events);
    resume->loops[(uint64_t)sqlite3_column_int64(row, SLOT) % RING_MAX_LOOPS] =
        (struct stream_resume){.loop = loop,
                               .next_sequence = sqlite3_column_int64(row, NEXT_SEQUENCE),
                               .end_ns = source_ns(loading, row, END_NS),
                               .stall = sqlite3_column_int64(row, STALL),
                               .stall_start_ns = source_ns(loading, row, STALL_START_NS)};
}

static int read_cursors(struct trace_writer *writer, void *data) {
    struct loading **loading = data;
    if (!*loading)
        return SQLITE_OK;
    sqlite3_stmt *rows = nullptr;
    const int rc = sqlite3_prepare_v2(writer_database(writer), cursors_sql, -1, &rows, nullptr);
    while (rc == SQLITE_OK && sqlite3_step(rows) == SQLITE_ROW)
        take_cursor(*loading, rows);
    sqlite3_finalize(rows);
    return rc;
}

// The job may be kept for another try, long after its asker has gone on.
static void wake_asker(void *data) {
    struct loading *loading = g_steal_pointer((struct loading **)data);
    uv_sem_post(&loading->done);
}

GHashTable *load_resumes(struct store *store, const struct rings_folder *folder) {
    struct loading loading = {store, folder->fd,
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                              store_job_new(JOB_SUMMARY)};
    uv_sem_init(&loading.done, 0);
    struct loading **link = g_new(struct loading *, 1);
    *link = &loading;
    struct store_job *job = store_job_new(JOB_URGENT);
    store_job_call(job, &(struct store_call){read_cursors, wake_asker, g_free}, link, 0);
    JOB_SQL(job, "UPDATE trace SET complete = 0, stall_threshold_ns = ?",
            SQL_INT(store_threshold_ns(store)));
    store_submit(store, job);
    uv_sem_wait(&loading.done);
    uv_sem_destroy(&loading.done);
    store_submit(store, loading.clearing);
    return loading.resumes;
}
