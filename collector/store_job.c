#include "collector/store_job.h"

#include <string.h>

struct step {
    const char *sql; // NULL for a call.
    size_t first_value, value_count;
    struct store_call call;
    void *data;
};

struct store_job *store_job_new(enum job_class class) {
    struct store_job *job = g_new0(struct store_job, 1);
    job->class = class;
    job->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    job->values = g_array_new(FALSE, FALSE, sizeof(struct sql_value));
    job->copies = g_string_chunk_new(256);
    return job;
}

void store_job_sql(struct store_job *job, const char *sql, const struct sql_value *values,
                   size_t count) {
    const struct step step = {.sql = sql, .first_value = job->values->len, .value_count = count};
    g_array_append_val(job->steps, step);
    g_array_append_vals(job->values, values, (guint)count);
    job->bytes += sizeof step + count * sizeof *values;
    for (size_t i = 0; i < count; i++) {
        struct sql_value *value =
            &g_array_index(job->values, struct sql_value, step.first_value + i);
        if ((value->type != SQLITE_TEXT && value->type != SQLITE_BLOB) || !value->bytes)
            continue;
        const size_t size = value->type == SQLITE_TEXT ? strlen(value->bytes) : value->size;
        value->bytes = g_string_chunk_insert_len(job->copies, value->bytes, (gssize)size);
        job->bytes += size;
    }
}

void store_job_call(struct store_job *job, const struct store_call *call, void *data,
                    size_t data_bytes) {
    const struct step step = {.call = *call, .data = data};
    g_array_append_val(job->steps, step);
    job->bytes += sizeof step + data_bytes;
    job->awaited |= call->tried != nullptr;
}

static int run_step(const struct store_job *job, const struct step *step,
                    struct trace_writer *writer) {
    if (!step->sql)
        return step->call.run ? step->call.run(writer, step->data) : SQLITE_OK;
    const struct sql_value *values =
        step->value_count ? &g_array_index(job->values, struct sql_value, step->first_value)
                          : nullptr;
    return writer_sql(writer, nullptr, step->sql, values, step->value_count);
}

// Such a step would fail on every try, and hold up all that follows it.
static bool is_own_fault(int rc) {
    return rc == SQLITE_ERROR || rc == SQLITE_CONSTRAINT || rc == SQLITE_MISMATCH ||
           rc == SQLITE_RANGE || rc == SQLITE_TOOBIG;
}

int store_job_run(struct store_job *job, struct trace_writer *writer) {
    for (guint i = 0; i < job->steps->len; i++) {
        int rc = run_step(job, &g_array_index(job->steps, struct step, i), writer);
        if (is_own_fault(rc)) {
            g_autofree char *text = g_strconcat("Some rows could not be stored: ",
                                                sqlite3_errmsg(writer_database(writer)), nullptr);
            rc = WRITER_SQL(writer, nullptr, "INSERT OR IGNORE INTO notices VALUES (?)",
                            SQL_TEXT(text));
        }
        if (rc != SQLITE_OK && rc != SQLITE_DONE)
            return rc;
    }
    return SQLITE_OK;
}

void store_job_tried(struct store_job *job) {
    for (guint i = 0; job->awaited && i < job->steps->len; i++) {
        const struct step *step = &g_array_index(job->steps, struct step, i);
        if (step->call.tried)
            step->call.tried(step->data);
    }
    job->awaited = false;
}

void store_job_free(struct store_job *job) {
    for (guint i = 0; i < job->steps->len; i++) {
        const struct step *step = &g_array_index(job->steps, struct step, i);
        if (step->call.release)
            step->call.release(step->data);
    }
    g_array_unref(job->steps);
    g_array_unref(job->values);
    g_string_chunk_free(job->copies);
    g_free(job);
}
