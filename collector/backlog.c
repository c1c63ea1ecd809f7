#include "collector/backlog.h"

#include "collector/retention.h"

enum { MAX_KEPT_BYTES = 2 << 20 };

void backlog_add(struct backlog *backlog, struct store_job *job) {
    g_queue_push_tail(&backlog->jobs, job);
    backlog->bytes += job->bytes;
}

static void remove_job(struct backlog *backlog, GList *link) {
    struct store_job *job = link->data;
    backlog->bytes -= job->bytes;
    store_job_tried(job);
    store_job_free(job);
    g_queue_delete_link(&backlog->jobs, link);
}

// Drops the oldest jobs of one class until no more than `max_bytes` of all are left.
static bool drop(struct backlog *backlog, enum job_class class, size_t max_bytes) {
    bool dropped = false;
    for (GList *link = backlog->jobs.head, *next; link && backlog->bytes > max_bytes; link = next) {
        next = link->next;
        if (((struct store_job *)link->data)->class != class)
            continue;
        remove_job(backlog, link);
        backlog->dropped_chunks += class == JOB_DETAIL;
        backlog->dropped_summaries |= class != JOB_DETAIL;
        dropped = true;
    }
    return dropped;
}

static int store_losses(const struct backlog *backlog) {
    static const char notice_sql[] = "INSERT OR IGNORE INTO notices SELECT ? WHERE ?";
    if (!backlog->dropped_chunks && !backlog->dropped_summaries)
        return SQLITE_OK;
    struct trace_writer *writer = backlog->writer;
    int rc = WRITER_SQL(writer, nullptr, "UPDATE trace SET dropped_chunks = dropped_chunks + ?",
                        SQL_INT(backlog->dropped_chunks));
    if (rc == SQLITE_OK)
        rc = WRITER_SQL(writer, nullptr, notice_sql,
                        SQL_TEXT("The disk was nearly full, so some events were not stored."),
                        SQL_INT(backlog->skipped_for_disk));
    if (rc == SQLITE_OK)
        rc = WRITER_SQL(writer, nullptr, notice_sql,
                        SQL_TEXT("The trace could not be written for a long while, so it lacks "
                                 "some totals and stalls."),
                        SQL_INT(backlog->dropped_summaries));
    return rc;
}

static int run_jobs(const struct backlog *backlog, guint count) {
    int rc = SQLITE_OK;
    for (GList *link = backlog->jobs.head; count-- && rc == SQLITE_OK; link = link->next)
        rc = store_job_run(link->data, backlog->writer);
    return rc;
}

// Commits the first job, and those after it that fit in `max_bytes`.
static int commit_batch(struct backlog *backlog, size_t max_bytes) {
    guint count = 0;
    size_t bytes = 0;
    for (GList *link = backlog->jobs.head; link; link = link->next, count++) {
        const size_t job_bytes = ((struct store_job *)link->data)->bytes;
        if (count && bytes + job_bytes > max_bytes)
            break;
        bytes += job_bytes;
    }
    int rc = writer_database(backlog->writer) ? retention_make_room(backlog->writer, bytes)
                                              : SQLITE_CANTOPEN;
    if (rc == SQLITE_OK)
        rc = writer_begin(backlog->writer);
    if (rc == SQLITE_OK)
        rc = run_jobs(backlog, count);
    if (rc == SQLITE_OK)
        rc = store_losses(backlog);
    rc = writer_end(backlog->writer, rc);
    if (rc != SQLITE_OK)
        return rc;
    backlog->dropped_chunks = 0;
    while (count--)
        remove_job(backlog, backlog->jobs.head);
    return SQLITE_OK;
}

// Alerts are read from the tables, so for their sake the jobs run even when nothing can be stored.
static void rehearse(struct backlog *backlog) {
    bool awaited = false;
    for (GList *link = backlog->jobs.head; link; link = link->next)
        awaited |= ((struct store_job *)link->data)->awaited;
    if (!awaited)
        return;
    if (writer_begin_rehearsal(backlog->writer) == SQLITE_OK)
        run_jobs(backlog, backlog->jobs.length);
    writer_end(backlog->writer, SQLITE_ABORT);
    for (GList *link = backlog->jobs.head; link; link = link->next)
        store_job_tried(link->data);
}

// The least that could work: an empty log and one job, and then no detail either.
static int retry_smaller(struct backlog *backlog) {
    writer_tidy(backlog->writer, true);
    const int rc = commit_batch(backlog, 0);
    if (rc == SQLITE_OK || !drop(backlog, JOB_DETAIL, 0))
        return rc;
    return commit_batch(backlog, 0);
}

void backlog_commit(struct backlog *backlog) {
    int rc = SQLITE_OK;
    while (backlog->jobs.length && rc == SQLITE_OK) {
        if (writer_disk_is_low(backlog->writer))
            backlog->skipped_for_disk |= drop(backlog, JOB_DETAIL, 0);
        rc = commit_batch(backlog, writer_batch_bytes(backlog->writer));
        if (rc != SQLITE_OK)
            rc = retry_smaller(backlog);
        if (rc == SQLITE_OK)
            writer_tidy(backlog->writer, false);
    }
    if (rc != SQLITE_OK && !backlog->failing)
        writer_explain(backlog->writer, rc, &backlog->failure);
    backlog->failing = rc != SQLITE_OK;
    rehearse(backlog);
    drop(backlog, JOB_SUMMARY, MAX_KEPT_BYTES);
    drop(backlog, JOB_URGENT, MAX_KEPT_BYTES);
}

void backlog_clear(struct backlog *backlog) {
    while (backlog->jobs.head)
        remove_job(backlog, backlog->jobs.head);
}
