#include "collector/stacks/diagnosis.h"

#include "collector/trace_writer.h"
#include "schemas/names.h"

#include <glib.h>

// Rows of `frames` and `stacks` are shared, and found by their content.
struct rows {
    struct trace_writer *writer;
    GHashTable *ids;
    int result; // The first failure; nothing is run after one.
};

static struct rows rows_of(struct trace_writer *writer, struct stack_table *table) {
    struct row_ids *ids = stack_table_row_ids(table);
    if (ids->epoch != writer_epoch(writer))
        g_hash_table_remove_all(ids->by_address);
    ids->epoch = writer_epoch(writer);
    return (struct rows){writer, ids->by_address, SQLITE_OK};
}

static int64_t run(struct rows *rows, const char *sql, const struct sql_value *values,
                   size_t count) {
    int64_t id = 0;
    if (rows->result == SQLITE_OK)
        rows->result = writer_sql(rows->writer, &id, sql, values, count);
    return id;
}

static int64_t find_or_insert(struct rows *rows, const void *key, const char *select,
                              const char *insert, const struct sql_value *values, size_t count) {
    int64_t id = run(rows, select, values, count);
    if (!id) {
        run(rows, insert, values, count);
        id = sqlite3_last_insert_rowid(writer_database(rows->writer));
    }
    if (rows->result == SQLITE_OK)
        g_hash_table_insert(rows->ids, (void *)key, GSIZE_TO_POINTER(id));
    return id;
}

static int64_t known_id(const struct rows *rows, const void *key) {
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(rows->ids, key));
}

static struct sql_value frame_id(struct rows *rows, const struct frame *frame) {
    static const char *const languages[] = {"js", "wasm", "native"};
    static const char *const owners[] = {"runtime", "dependency", "application"};
    if (!frame || known_id(rows, frame))
        return SQL_INT_IF(frame, known_id(rows, frame));
    return SQL_INT(find_or_insert(
        rows, frame,
        "SELECT id FROM frames WHERE function IS ? AND file IS ? AND line IS ? AND language = ? "
        "AND owner = ?",
        "INSERT INTO frames (function, file, line, language, owner) VALUES (?, ?, ?, ?, ?)",
        SQL_VALUES(SQL_TEXT(frame->function), SQL_TEXT(frame->file),
                   SQL_INT_IF(frame->line, frame->line), SQL_TEXT(languages[frame->language]),
                   SQL_TEXT(owners[frame->owner]))));
}

static struct sql_value stack_id(struct rows *rows, const struct stack *stack) {
    if (!stack || known_id(rows, stack))
        return SQL_INT_IF(stack, known_id(rows, stack));
    const struct sql_value values[] = {stack_id(rows, stack->caller), frame_id(rows, stack->frame)};
    return SQL_INT(find_or_insert(
        rows, stack, "SELECT id FROM stacks WHERE parent IS ? AND frame = ?",
        "INSERT INTO stacks (parent, frame) VALUES (?, ?)", values, G_N_ELEMENTS(values)));
}

struct diagnosis_step {
    struct stack_table *table;
    struct diagnosis diagnosis;
};

static struct sql_value split_part(const struct cause_split *split, enum cause cause) {
    return SQL_INT_IF(split->cause < CAUSE_COUNT, split->ns[cause]);
}

static int write_diagnosis(struct trace_writer *writer, void *data) {
    const struct diagnosis_step *step = data;
    const struct diagnosis *diagnosis = &step->diagnosis;
    const struct cause_split *split = &diagnosis->split;
    const struct culprit *culprit = &diagnosis->culprit;
    struct rows rows = rows_of(writer, step->table);
    run(&rows,
        "INSERT OR REPLACE INTO diagnoses (stall, cause, cpu_ns, wait_ns, gc_ns, descheduled_ns, "
        "wait_call, culprit, share, native_call, caller, stack, request, samples, note) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(SQL_INT(diagnosis->stall), SQL_TEXT(cause_name(split->cause)),
                   split_part(split, CAUSE_CPU), split_part(split, CAUSE_WAIT),
                   split_part(split, CAUSE_GC), split_part(split, CAUSE_DESCHEDULED),
                   SQL_TEXT(diagnosis->wait_call), frame_id(&rows, culprit->frame),
                   culprit->frame ? SQL_REAL(culprit->share) : SQL_NULL,
                   SQL_TEXT(culprit->native_call), frame_id(&rows, culprit->caller),
                   stack_id(&rows, culprit->stack), SQL_TEXT(diagnosis->request),
                   SQL_INT(diagnosis->samples), SQL_TEXT(diagnosis->note)));
    return rows.result;
}

static void release_diagnosis(void *data) {
    stack_table_unref(((struct diagnosis_step *)data)->table);
    g_free(data);
}

void job_add_diagnosis(struct store_job *job, struct stack_table *table,
                       const struct diagnosis *diagnosis) {
    static const struct store_call call = {.run = write_diagnosis, .release = release_diagnosis};
    const struct diagnosis_step step = {stack_table_ref(table), *diagnosis};
    store_job_call(job, &call, g_memdup2(&step, sizeof step), sizeof step);
}

struct samples_step {
    struct stack_table *table;
    int64_t loop;
    size_t count;
    struct sample samples[]; // With times as the tables hold them.
};

static int write_samples(struct trace_writer *writer, void *data) {
    const struct samples_step *step = data;
    struct rows rows = rows_of(writer, step->table);
    for (const struct sample *each = step->samples; each < step->samples + step->count; each++) {
        run(&rows,
            "INSERT INTO samples (loop, time_ns, weight_ns, phase, queue, cause, stack) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            SQL_VALUES(SQL_INT(step->loop), SQL_INT(each->time_ns), SQL_INT(each->weight_ns),
                       SQL_TEXT(phase_name(each->phase)),
                       SQL_TEXT(each->queue < QUEUE_COUNT ? queue_name(each->queue) : nullptr),
                       SQL_TEXT(cause_name(each->cause)), stack_id(&rows, each->stack)));
    }
    return rows.result;
}

static void release_samples(void *data) {
    stack_table_unref(((struct samples_step *)data)->table);
    g_free(data);
}

void job_add_samples(struct store_job *job, const struct store *store, struct stack_table *table,
                     int64_t loop, const struct sample *samples, size_t count) {
    static const struct store_call call = {.run = write_samples, .release = release_samples};
    const size_t bytes = sizeof(struct samples_step) + count * sizeof *samples;
    struct samples_step *step = g_malloc(bytes);
    *step = (struct samples_step){stack_table_ref(table), loop, count};
    for (size_t i = 0; i < count; i++) {
        step->samples[i] = samples[i];
        step->samples[i].time_ns = (uint64_t)store_time_ns(store, samples[i].time_ns);
    }
    store_job_call(job, &call, step, bytes);
}
