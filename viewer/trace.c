#include "viewer/trace.h"

#include "schemas/names.h"
#include "viewer/database.h"

#include <sys/stat.h>

// A sound query takes a few steps for each byte that it reads. Damaged pages can form a maze.
enum { STEPS_PER_CHECK = 1 << 14, FREE_STEPS = 20000000, STEPS_PER_BYTE = 20 };

// Leaves room to add times without overflow.
#define MAX_COUNT (INT64_C(1) << 62)

struct trace {
    sqlite3 *database;
    struct trace_info info;
    struct stat file;
    int64_t data_version;
    uint64_t steps_allowed, steps_taken;
    int open_rows; // Nested queries share the outermost one's limit on steps.
    bool failed;
    struct error failure;
    GStringChunk *strings;
    GHashTable *statements; // Idle ones, by their SQL.
    GArray *loops;
    GHashTable *loops_by_id, *sites;
};

void trace_damaged(struct trace *trace, const char *what) {
    if (!trace->failed)
        error_set(&trace->failure, "cannot read %s: it is damaged (%s)", trace->info.path, what);
    trace->failed = true;
}

void trace_read_failed(struct trace *trace) {
    if (!trace->failed)
        database_failure(trace->database, trace->info.path, &trace->failure);
    trace->failed = true;
}

int trace_check(const struct trace *trace, struct error *err) {
    return trace->failed ? error_set(err, "%s", trace->failure.text) : 0;
}

static int has_worked_too_long(void *context) {
    struct trace *trace = context;
    trace->steps_taken += STEPS_PER_CHECK;
    return trace->steps_taken > trace->steps_allowed;
}

void trace_begin_read(struct trace *trace) {
    trace->steps_taken = 0;
}

sqlite3 *trace_database(const struct trace *trace) {
    return trace->database;
}

struct row trace_query(struct trace *trace, const char *sql, const int64_t *parameters) {
    struct row row = {.trace = trace};
    if (trace->failed)
        return row;
    if (trace->open_rows++ == 0)
        trace_begin_read(trace);
    row.counted = true;
    void *idle = nullptr;
    if (g_hash_table_steal_extended(trace->statements, sql, nullptr, &idle))
        row.statement = idle;
    else if (sqlite3_prepare_v2(trace->database, sql, -1, &row.statement, nullptr) != SQLITE_OK)
        trace_read_failed(trace);
    for (int i = 0; i < sqlite3_bind_parameter_count(row.statement); i++)
        sqlite3_bind_int64(row.statement, i + 1, parameters[i]);
    return row;
}

void row_bind_text(struct row *row, int parameter, const char *text) {
    if (row->statement)
        sqlite3_bind_text(row->statement, parameter, text, -1, SQLITE_TRANSIENT);
}

bool row_next(struct row *row) {
    if (!row->statement || row->trace->failed)
        return false;
    const int status = sqlite3_step(row->statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        trace_read_failed(row->trace);
    return status == SQLITE_ROW;
}

void row_finish(struct row *row) {
    row->trace->open_rows -= row->counted;
    row->counted = false;
    if (!row->statement)
        return;
    sqlite3_reset(row->statement);
    g_hash_table_replace(row->trace->statements, (void *)sqlite3_sql(row->statement),
                         row->statement);
    row->statement = nullptr;
}

bool row_known(const struct row *row, int column) {
    return sqlite3_column_type(row->statement, column) != SQLITE_NULL;
}

int64_t row_int(const struct row *row, int column) {
    return sqlite3_column_int64(row->statement, column);
}

uint64_t row_count(const struct row *row, int column) {
    const int64_t value = row_int(row, column);
    return (uint64_t)CLAMP(value, 0, MAX_COUNT);
}

const char *row_text(const struct row *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row->statement, column);
    return text ? g_string_chunk_insert_const(row->trace->strings, text) : nullptr;
}

int row_id(const struct row *row, int column, const char *(*name_of)(uint32_t), uint32_t count,
           int otherwise) {
    const int id =
        id_of_name(name_of, count, (const char *)sqlite3_column_text(row->statement, column));
    return id < 0 ? otherwise : id;
}

static int64_t read_number(struct trace *trace, const char *sql) {
    TRACE_ROWS (row, trace, sql)
        return row_int(&row, 0);
    return 0;
}

static void read_info(struct trace *trace) {
    TRACE_ROWS (row, trace,
                "SELECT coalesce(source, ''), start_unix_ns, origin_ns, end_ns, "
                "stall_threshold_ns, dropped_chunks, profiled, complete FROM trace") {
        trace->info = (struct trace_info){.path = trace->info.path,
                                          .source = row_text(&row, 0),
                                          .start_unix_ns = row_count(&row, 1),
                                          .origin_ns = row_count(&row, 2),
                                          .end_ns = row_count(&row, 3),
                                          .stall_threshold_ns = row_count(&row, 4),
                                          .dropped_chunks = row_count(&row, 5),
                                          .profiled = row_int(&row, 6),
                                          .complete = row_int(&row, 7)};
        return;
    }
    trace_damaged(trace, "its table 'trace' is empty");
}

static struct loop loop_of_row(const struct row *row) {
    return (struct loop){
        .id = row_int(row, 0),
        .process = row_int(row, 1),
        .pid = row_int(row, 2),
        .parent_pid = row_int(row, 3),
        .tid = row_int(row, 4),
        .program = row_text(row, 5),
        .script = row_text(row, 6),
        .runtime = row_text(row, 7),
        .libuv = row_text(row, 8),
        .role = (enum role)row_id(row, 9, role_name, ROLE_COUNT, ROLE_THREAD),
        .order = (enum phase_order)row_id(row, 10, phase_order_name, ORDER_BROWSER + 1, 0),
        .queues_traced = row_int(row, 11),
        .ended = row_int(row, 12),
        .start_ns = row_count(row, 13),
        .end_ns = MAX(row_count(row, 13), row_count(row, 14)),
        .iterations = row_count(row, 15),
        .nested_runs = row_count(row, 16),
        .busy_ns = row_count(row, 17),
        .waiting_ns = row_count(row, 18),
        .lost_events = row_count(row, 19),
        .jobs_in_flight = row_count(row, 20),
    };
}

static void read_loops(struct trace *trace) {
    g_hash_table_remove_all(trace->sites);
    g_hash_table_remove_all(trace->loops_by_id);
    g_array_set_size(trace->loops, 0);
    TRACE_ROWS (row, trace,
                "SELECT l.id, process, pid, parent_pid, tid, coalesce(program, ''), script, "
                "runtime, libuv, role, phase_order, queues_traced, ended, start_ns, end_ns, "
                "iterations, nested_runs, busy_ns, waiting_ns, lost_events, jobs_in_flight "
                "FROM loops l JOIN processes p ON p.id = process ORDER BY "
                "min(start_ns) OVER (PARTITION BY process), process, role != 'main', start_ns, "
                "l.id") {
        const struct loop loop = loop_of_row(&row);
        g_array_append_val(trace->loops, loop);
        trace->info.lost_events += loop.lost_events;
        trace->info.end_ns = MAX(trace->info.end_ns, loop.end_ns);
    }
    for (guint i = 0; i < trace->loops->len; i++) {
        struct loop *loop = &g_array_index(trace->loops, struct loop, i);
        g_hash_table_replace(trace->loops_by_id, &loop->id, loop);
    }
}

static bool was_replaced(const struct trace *trace) {
    struct stat now;
    return stat(trace->info.path, &now) == 0 &&
           (now.st_ino != trace->file.st_ino || now.st_dev != trace->file.st_dev);
}

static int reconnect(struct trace *trace, struct error *err) {
    sqlite3 *database = database_open(trace->info.path, err);
    if (!database)
        return -1;
    g_hash_table_remove_all(trace->statements);
    sqlite3_close_v2(trace->database);
    trace->database = database;
    stat(trace->info.path, &trace->file);
    sqlite3_progress_handler(database, STEPS_PER_CHECK, has_worked_too_long, trace);
    return 0;
}

bool trace_changed(struct trace *trace) {
    return trace->failed || was_replaced(trace) ||
           read_number(trace, "PRAGMA data_version") != trace->data_version;
}

int trace_refresh(struct trace *trace, struct error *err) {
    if ((!trace->database || was_replaced(trace)) && reconnect(trace, err) < 0)
        return -1;
    trace->failed = false;
    trace->steps_allowed = FREE_STEPS;
    trace->data_version = read_number(trace, "PRAGMA data_version");
    const int64_t bytes =
        read_number(trace, "PRAGMA page_count") * read_number(trace, "PRAGMA page_size");
    trace->steps_allowed += (uint64_t)bytes * STEPS_PER_BYTE;
    read_info(trace);
    read_loops(trace);
    return trace_check(trace, err);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

struct trace *trace_open(const char *path, struct error *err) {
    struct trace *trace = g_new0(struct trace, 1);
    trace->strings = g_string_chunk_new(4096);
    trace->info.path = g_string_chunk_insert(trace->strings, path);
    trace->statements = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, finalize);
    trace->loops = g_array_new(FALSE, FALSE, sizeof(struct loop));
    trace->loops_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    trace->sites = g_hash_table_new_full(g_direct_hash, g_direct_equal, nullptr, g_free);
    if (trace_refresh(trace, err) == 0)
        return trace;
    trace_close(trace);
    return nullptr;
}

struct trace *trace_open_snapshot(const char *path, struct error *err) {
    struct trace *trace = trace_open(path, err);
    if (!trace)
        return nullptr;
    sqlite3_exec(trace->database, "BEGIN", nullptr, nullptr, nullptr);
    if (read_number(trace, "PRAGMA data_version") == trace->data_version ||
        trace_refresh(trace, err) == 0)
        return trace;
    trace_close(trace);
    return nullptr;
}

void trace_close(struct trace *trace) {
    if (!trace)
        return;
    g_hash_table_destroy(trace->statements);
    sqlite3_close_v2(trace->database);
    g_hash_table_destroy(trace->sites);
    g_hash_table_destroy(trace->loops_by_id);
    g_array_unref(trace->loops);
    g_string_chunk_free(trace->strings);
    g_free(trace);
}

const struct trace_info *trace_info(const struct trace *trace) {
    return &trace->info;
}

const struct loop *trace_loops(const struct trace *trace, size_t *count) {
    *count = trace->loops->len;
    return (const struct loop *)(void *)trace->loops->data;
}

const struct loop *trace_loop(const struct trace *trace, int64_t id) {
    return g_hash_table_lookup(trace->loops_by_id, &id);
}

const struct site *trace_site(struct trace *trace, int64_t loop, uint32_t site) {
    void *key = GSIZE_TO_POINTER((uint64_t)loop * SITE_COUNT + site % SITE_COUNT);
    struct site *found = g_hash_table_lookup(trace->sites, key);
    if (found)
        return found;
    found = g_new0(struct site, 1);
    g_hash_table_insert(trace->sites, key, found);
    TRACE_ROWS (row, trace,
                "SELECT kind, function, module, module_offset, calls, busy_ns, max_ns "
                "FROM callbacks WHERE loop = ?1 AND site = ?2",
                loop, site % SITE_COUNT)
        *found = (struct site){row_text(&row, 0),  row_text(&row, 1),  row_text(&row, 2),
                               row_count(&row, 3), row_count(&row, 4), row_count(&row, 5),
                               row_count(&row, 6)};
    return found;
}
