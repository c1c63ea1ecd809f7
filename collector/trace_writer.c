#include "collector/trace_writer.h"

#include "collector/capped_log.h"
#include "collector/trace_file.h"
#include "common/units.h"
#include "schemas/trace_format.h"
#include "schemas/trace_schema.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    MIN_CAP_BYTES = 1000 * 1000,
    MAX_LOG_BYTES = 8 << 20,
    LOG_INDEX_BYTES = 32 << 10, // FILE-shm grows by this much for each 4,096 pages of the log.
    DISK_RESERVE_BYTES = 64 << 20,
    LARGE_PAGES_FROM_BYTES = 64 << 20,
    LOCK_WAIT_MS = 5,
    SLOW_LOCK_WAIT_MS = 500,
};

struct trace_writer {
    struct trace_file file;
    struct capped_log log;
    sqlite3 *db;
    GHashTable *statements; // By the address of their text.
    bool durable;           // Must survive a power cut, at the cost of waiting for the disk.
    int64_t cap_bytes;      // For the trace and its log together.
    int64_t log_bytes;      // The part of that which is always left for the log.
    int64_t page_bytes, logged_pages;
    uint64_t epoch;
};

sqlite3 *writer_database(struct trace_writer *writer) {
    return writer->db;
}

uint64_t writer_epoch(const struct trace_writer *writer) {
    return writer->epoch;
}

void writer_next_epoch(struct trace_writer *writer) {
    writer->epoch++;
}

static char *storable_text(const char *text) {
    enum { WHOLE_LAST_CHARACTER = TRACE_MAX_TEXT_BYTES + 4 };
    char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, WHOLE_LAST_CHARACTER));
    if (strlen(valid) > TRACE_MAX_TEXT_BYTES)
        *g_utf8_prev_char(valid + TRACE_MAX_TEXT_BYTES + 1) = '\0';
    return valid;
}

static int bind_value(sqlite3_stmt *statement, int place, const struct sql_value *value) {
    const char *text = value->bytes;
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, place, value->real);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, place, text, value->size, SQLITE_STATIC);
    case SQLITE_TEXT:
        if (text && *text)
            return sqlite3_bind_text(statement, place, storable_text(text), -1, g_free);
        return sqlite3_bind_null(statement, place);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

int writer_sql(struct trace_writer *writer, int64_t *result, const char *sql,
               const struct sql_value *values, size_t count) {
    sqlite3_stmt *statement = g_hash_table_lookup(writer->statements, sql);
    int rc = SQLITE_OK;
    if (result)
        *result = 0;
    if (!statement) {
        rc =
            sqlite3_prepare_v3(writer->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
        if (rc != SQLITE_OK)
            return rc;
        g_hash_table_insert(writer->statements, (void *)sql, statement);
    }
    for (size_t i = 0; i < count && rc == SQLITE_OK; i++)
        rc = bind_value(statement, (int)i + 1, &values[i]);
    if (rc == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW && result)
        *result = sqlite3_column_int64(statement, 0);
    const int outcome = sqlite3_reset(statement);
    return rc == SQLITE_OK ? outcome : rc;
}

static int run(struct trace_writer *writer, const char *sql) {
    return writer_sql(writer, nullptr, sql, nullptr, 0);
}

static int64_t ask(struct trace_writer *writer, const char *sql) {
    int64_t answer = 0;
    writer_sql(writer, &answer, sql, nullptr, 0);
    return answer;
}

static int set_pragma(struct trace_writer *writer, const char *name, int64_t value) {
    g_autofree char *sql = g_strdup_printf("PRAGMA %s = %" G_GINT64_FORMAT, name, value);
    return sqlite3_exec(writer->db, sql, nullptr, nullptr, nullptr);
}

int writer_explain(const struct trace_writer *writer, int rc, struct error *err) {
    const int cause = writer->db ? sqlite3_system_errno(writer->db) : 0;
    const char *reason = sqlite3_errstr(rc);
    if (rc == SQLITE_FULL)
        reason = writer_disk_is_low(writer)
                     ? "the disk is full"
                     : "it is at --max-size, or a reader is holding it there";
    else if ((rc == SQLITE_IOERR || rc == SQLITE_CANTOPEN) && cause)
        reason = strerror(cause);
    return error_set(err, "cannot write %s: %s", writer->file.path, reason);
}

// What we may still take of the disk. The rest is for the machine's other users.
static int64_t disk_room_bytes(const struct trace_writer *writer) {
    struct statvfs disk;
    if (fstatvfs(writer->file.fd, &disk) < 0 || !disk.f_blocks)
        return INT64_MAX / 4;
    const uint64_t reserve_bytes = MIN(disk.f_blocks / 16 * disk.f_frsize, DISK_RESERVE_BYTES);
    return (int64_t)(disk.f_bavail * disk.f_frsize) - (int64_t)reserve_bytes;
}

bool writer_disk_is_low(const struct trace_writer *writer) {
    return disk_room_bytes(writer) < (int64_t)writer_batch_bytes(writer);
}

size_t writer_batch_bytes(const struct trace_writer *writer) {
    return (size_t)writer->log_bytes / 8;
}

static int64_t max_pages(const struct trace_writer *writer) {
    return (writer->cap_bytes - writer->log_bytes - LOG_INDEX_BYTES) / writer->page_bytes;
}

bool writer_is_full(struct trace_writer *writer, size_t bytes) {
    enum { SPARE_PAGES = 16 }; // For the pages that split.
    const int64_t used = ask(writer, "PRAGMA page_count") - ask(writer, "PRAGMA freelist_count");
    return used + (int64_t)(bytes + bytes / 4) / writer->page_bytes + SPARE_PAGES >
           max_pages(writer);
}

static int note_log_size(void *context, sqlite3 *, const char *, int pages) {
    ((struct trace_writer *)context)->logged_pages = pages;
    return SQLITE_OK;
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static int open_database(struct trace_writer *writer, const char *path) {
    // An absolute path cannot be taken for a URI or for ":memory:".
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *absolute = g_build_filename(*path == '/' ? "/" : folder, path, nullptr);
    const int rc = sqlite3_open_v2(absolute, &writer->db,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, writer->log.name);
    if (rc != SQLITE_OK)
        return rc;
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_busy_timeout(writer->db, SLOW_LOCK_WAIT_MS);
    sqlite3_wal_hook(writer->db, note_log_size, writer);
    return SQLITE_OK;
}

static int configure(struct trace_writer *writer) {
    // Without spills, nothing reaches the disk before a commit, when the cap is checked. Rows are
    // appended, so a cache beyond the tables' last pages would only grow with the trace.
    return sqlite3_exec(writer->db,
                        "PRAGMA trusted_schema = OFF; PRAGMA secure_delete = OFF;"
                        "PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY;"
                        "PRAGMA cache_size = -512; PRAGMA synchronous = OFF",
                        nullptr, nullptr, nullptr);
}

static int connect_to(struct trace_writer *writer, const char *path) {
    const int rc = open_database(writer, path);
    return rc == SQLITE_OK ? configure(writer) : rc;
}

static void disconnect(struct trace_writer *writer) {
    g_hash_table_remove_all(writer->statements);
    sqlite3_close(writer->db);
    writer->db = nullptr;
}

static char *read_boot_id() {
    char *id = nullptr;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, nullptr, nullptr)
               ? g_strchomp(id)
               : nullptr;
}

static int create_tables(struct trace_writer *writer, const struct store_options *options) {
    // Large pages make chunks cheaper to write, but the empty tables would fill a small cap.
    const int page_bytes = writer->cap_bytes >= LARGE_PAGES_FROM_BYTES ? 8192 : 4096;
    g_autofree char *tables = trace_schema_sql();
    g_autofree char *script =
        g_strdup_printf("PRAGMA page_size = %d; PRAGMA journal_mode = MEMORY; BEGIN;"
                        "PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                        page_bytes, TRACE_APPLICATION_ID, TRACE_FORMAT, tables);
    g_autofree char *boot_id = options->live ? read_boot_id() : nullptr;
    int rc = sqlite3_exec(writer->db, script, nullptr, nullptr, nullptr);
    if (rc == SQLITE_OK)
        rc = WRITER_SQL(writer, nullptr,
                        "INSERT INTO trace (source, start_unix_ns, origin_ns, boot_id,"
                        " stall_threshold_ns, profiled) VALUES (?, ?, ?, ?, ?, ?)",
                        SQL_TEXT(options->source), SQL_INT(options->start_unix_ns),
                        SQL_INT(options->origin_ns), SQL_TEXT(boot_id),
                        SQL_INT(options->stall_threshold_ns), SQL_INT(options->profiled));
    return rc == SQLITE_OK ? run(writer, "COMMIT") : rc;
}

static int start_logging(struct trace_writer *writer) {
    int rc = sqlite3_exec(writer->db, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    if (rc == SQLITE_OK)
        rc = set_pragma(writer, "synchronous", writer->durable);
    if (rc == SQLITE_OK)
        rc = set_pragma(writer, "journal_size_limit", writer->log_bytes);
    sqlite3_busy_timeout(writer->db, LOCK_WAIT_MS);
    return rc;
}

// After a reboot the source's clock starts again, and only the wall clock relates the two.
static int64_t continued_origin_ns(struct trace_writer *writer,
                                   const struct store_options *options) {
    g_autofree char *boot_id = read_boot_id();
    int64_t origin_ns = 0;
    WRITER_SQL(writer, &origin_ns,
               "SELECT coalesce((SELECT origin_ns FROM trace WHERE boot_id = ?1),"
               " (SELECT origin_ns FROM later_boots WHERE id = ?1),"
               " (SELECT ?2 - max(end_ns, ?3 - start_unix_ns) FROM trace))",
               SQL_TEXT(boot_id), SQL_INT(options->origin_ns), SQL_INT(options->start_unix_ns));
    WRITER_SQL(writer, nullptr,
               "INSERT OR IGNORE INTO later_boots SELECT ?1, ?2 FROM trace WHERE boot_id IS NOT ?1",
               SQL_TEXT(boot_id), SQL_INT(origin_ns));
    return origin_ns;
}

// New ids and times are worked out from these, so they must leave room. Text is out of any range.
static int check_numbers(struct trace_writer *writer, struct error *fault) {
    int64_t sound = 0;
    const int rc = WRITER_SQL(
        writer, &sound,
        "WITH numbers (n) AS (SELECT origin_ns FROM trace UNION ALL SELECT end_ns FROM trace"
        " UNION ALL SELECT min(start_unix_ns, 0) FROM trace"
        " UNION ALL SELECT origin_ns FROM later_boots UNION ALL SELECT end_ns FROM loops"
        " UNION ALL SELECT id FROM loops UNION ALL SELECT id FROM stalls"
        " UNION ALL SELECT sequence FROM chunks)"
        " SELECT min(n BETWEEN -?1 AND ?1) AND (SELECT count(*) FROM trace) = 1 FROM numbers",
        SQL_INT(INT64_C(1) << 61));
    error_set(fault, "its times or ids make no sense");
    return rc == SQLITE_OK && !sound ? SQLITE_CORRUPT : rc;
}

static int check_soundness(struct trace_writer *writer, struct error *fault) {
    int rc = check_trace_schema(writer->db, false, fault);
    if (rc == SQLITE_OK)
        rc = configure(writer);
    if (rc == SQLITE_OK)
        rc = check_trace_pages(writer->db, fault);
    return rc == SQLITE_OK ? check_numbers(writer, fault) : rc;
}

static int open_earlier_trace(struct trace_writer *writer, const struct store_options *options,
                              struct error *err) {
    int64_t format = 0;
    struct error fault = {"it is cut short, or its header is broken"};
    int rc = open_database(writer, writer->file.path);
    if (rc == SQLITE_OK)
        rc = writer_sql(writer, &format, "PRAGMA user_version", nullptr, 0);
    if (rc == SQLITE_OK && format != TRACE_FORMAT)
        return error_set(err,
                         "cannot add to %s: it is in format %" G_GINT64_FORMAT ", and this uvtrace "
                         "writes %d.\nChoose another name with -o.",
                         options->path, format, TRACE_FORMAT);
    if (rc == SQLITE_OK)
        rc = check_soundness(writer, &fault);
    if (rc == SQLITE_CORRUPT || rc == SQLITE_NOTADB)
        return error_set(err, "cannot add to %s: it is damaged or altered (%s).\n%s", options->path,
                         fault.text, "Move it away, or choose another name with -o.");
    return rc == SQLITE_OK ? 0 : writer_explain(writer, rc, err);
}

static int continue_trace(struct trace_writer *writer, const struct store_options *options,
                          struct trace_basis *basis, struct error *err) {
    if (open_earlier_trace(writer, options, err) < 0)
        return -1;
    if (ask(writer, "PRAGMA page_count") * ask(writer, "PRAGMA page_size") >
        writer->cap_bytes - writer->log_bytes)
        return error_set(err, "%s is already too large for --max-size.\n%s", options->path,
                         "Raise the size, or choose another name with -o.");
    static const char *const last_id_sql[TABLE_COUNT] = {"SELECT max(id) FROM loops",
                                                         "SELECT max(id) FROM stalls"};
    int rc = SQLITE_OK;
    for (int table = 0; table < TABLE_COUNT && rc == SQLITE_OK; table++)
        rc = writer_sql(writer, &basis->last_ids[table], last_id_sql[table], nullptr, 0);
    basis->stored_origin_ns = (uint64_t)ask(writer, "SELECT origin_ns FROM trace");
    if (rc == SQLITE_OK)
        rc = start_logging(writer);
    basis->origin_ns = continued_origin_ns(writer, options);
    return rc == SQLITE_OK ? 0 : writer_explain(writer, rc, err);
}

// The cap leaves the disk some room, but is never lowered so far as to drop what is stored.
static void choose_cap(struct trace_writer *writer, uint64_t max_bytes) {
    struct stat status = {};
    fstat(writer->file.fd, &status);
    const int64_t disk_cap_bytes =
        MAX(status.st_size + disk_room_bytes(writer), status.st_size * 3 / 2 + MIN_CAP_BYTES);
    writer->cap_bytes = (int64_t)MIN(max_bytes ? max_bytes : UINT64_MAX, (uint64_t)disk_cap_bytes);
    writer->log_bytes = MIN(writer->cap_bytes / 3, MAX_LOG_BYTES);
}

static int set_up(struct trace_writer *writer, const struct store_options *options,
                  struct trace_basis *basis, struct error *err) {
    if (trace_file_open(&writer->file, options->path, options->continues, err) < 0)
        return -1;
    choose_cap(writer, options->max_bytes);
    const char *draft = writer->file.draft;
    int rc = draft ? connect_to(writer, draft) : SQLITE_OK;
    if (rc == SQLITE_OK && draft)
        rc = create_tables(writer, options);
    if (rc != SQLITE_OK)
        return writer_explain(writer, rc, err);
    *basis = (struct trace_basis){(int64_t)options->origin_ns, options->origin_ns};
    if (!draft && continue_trace(writer, options, basis, err) < 0)
        return -1;
    const int64_t page_bytes = ask(writer, "PRAGMA page_size");
    writer->page_bytes = MAX(page_bytes, 1);
    set_pragma(writer, "max_page_count", max_pages(writer));
    return options->continues ? writer_publish(writer, err) : 0;
}

struct trace_writer *writer_open(const struct store_options *options, struct trace_basis *basis,
                                 struct error *err) {
    if (options->max_bytes && options->max_bytes < MIN_CAP_BYTES) {
        error_set(err, "--max-size must be at least 1M: an empty trace and its log need that much");
        return nullptr;
    }
    struct trace_writer *writer = g_new0(struct trace_writer, 1);
    writer->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, finalize);
    writer->durable = options->continues;
    capped_log_register(&writer->log);
    if (set_up(writer, options, basis, err) == 0)
        return writer;
    writer_close(writer);
    return nullptr;
}

int writer_publish(struct trace_writer *writer, struct error *err) {
    if (!writer->file.draft)
        return 0;
    disconnect(writer);
    if (trace_file_publish(&writer->file, err) < 0)
        return -1;
    int rc = connect_to(writer, writer->file.path);
    if (rc == SQLITE_OK)
        rc = start_logging(writer);
    if (rc == SQLITE_OK)
        rc = set_pragma(writer, "max_page_count", max_pages(writer));
    return rc == SQLITE_OK ? 0 : writer_explain(writer, rc, err);
}

int writer_finish(struct trace_writer *writer, struct error *err) {
    if (writer->file.draft) {
        disconnect(writer);
        return trace_file_publish(&writer->file, err);
    }
    // Either fails while a reader has the trace open. It is whole all the same, with its log.
    sqlite3_busy_timeout(writer->db, SLOW_LOCK_WAIT_MS);
    sqlite3_wal_checkpoint_v2(writer->db, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_busy_timeout(writer->db, LOCK_WAIT_MS);
    sqlite3_exec(writer->db, "PRAGMA journal_mode = DELETE", nullptr, nullptr, nullptr);
    return 0;
}

void writer_close(struct trace_writer *writer) {
    if (!writer)
        return;
    disconnect(writer);
    g_hash_table_unref(writer->statements);
    capped_log_unregister(&writer->log);
    trace_file_close(&writer->file);
    g_free(writer);
}

int writer_begin(struct trace_writer *writer) {
    return writer->db ? run(writer, "BEGIN IMMEDIATE") : SQLITE_CANTOPEN;
}

int writer_begin_rehearsal(struct trace_writer *writer) {
    if (writer->db)
        set_pragma(writer, "max_page_count", INT32_MAX);
    return writer_begin(writer);
}

static int commit_within_cap(struct trace_writer *writer) {
    const int64_t left_bytes =
        writer->cap_bytes - LOG_INDEX_BYTES - ask(writer, "PRAGMA page_count") * writer->page_bytes;
    const int64_t index_bytes = left_bytes / (4000 * writer->page_bytes) * LOG_INDEX_BYTES;
    writer->log.max_bytes = left_bytes - index_bytes;
    return run(writer, "COMMIT");
}

int writer_end(struct trace_writer *writer, int rc) {
    if (!writer->db)
        return rc;
    if (rc == SQLITE_OK)
        rc = commit_within_cap(writer);
    if (rc != SQLITE_OK) {
        run(writer, "ROLLBACK");
        writer_next_epoch(writer);
        set_pragma(writer, "max_page_count", max_pages(writer));
    }
    return rc;
}

void writer_tidy(struct trace_writer *writer, bool pressed) {
    const int64_t due_bytes = pressed ? 0 : writer->log_bytes / 3;
    if (writer->logged_pages * writer->page_bytes > due_bytes &&
        sqlite3_wal_checkpoint_v2(writer->db, nullptr, SQLITE_CHECKPOINT_RESTART, nullptr,
                                  nullptr) == SQLITE_OK)
        writer->logged_pages = 0;
}
