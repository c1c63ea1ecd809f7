#include "viewer/sql/sql.h"

#include "schemas/trace_schema.h"
#include "viewer/sql/detail.h"
#include "viewer/sql/functions.h"
#include "viewer/sql/results.h"
#include "viewer/sql/watchdog.h"

enum { STEPS_PER_UPDATE = 1 << 18, MAX_VALUE_BYTES = 16 << 20 };

// The file's own views never run, so ours are made again from the schema.
static int create_views(sqlite3 *database) {
    static const char opening[] = "\nCREATE VIEW";
    g_autofree char *schema = trace_schema_sql();
    int status = SQLITE_OK;
    for (const char *at = schema; !status && (at = strstr(at, opening));) {
        at += strlen(opening);
        g_autofree char *sql = g_strdup_printf("CREATE TEMP VIEW%.*s", (int)strcspn(at, ";"), at);
        status = sqlite3_exec(database, sql, nullptr, nullptr, nullptr);
    }
    return status;
}

// SQLite calls these read-only, yet they change the connection or reach other files. Some pragmas
// act while they are only being prepared.
static int authorize(void *, int action, const char *name, const char *, const char *,
                     const char *) {
    static const char *const harmless[] = {"table_info",  "table_xinfo", "table_list",
                                           "index_info",  "index_list",  "integrity_check",
                                           "quick_check", nullptr};
    if (action == SQLITE_PRAGMA) {
        g_autofree char *pragma = g_ascii_strdown(name, -1);
        return g_strv_contains(harmless, pragma) ? SQLITE_OK : SQLITE_DENY;
    }
    return action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                   action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

// In place of the limit on work: a query of the user's may take as long as it needs.
static int show_progress(void *context) {
    struct detail *detail = context;
    progress_update(&detail->progress, detail->reached_ns,
                    detail->reached_ns ? trace_info(detail->trace)->end_ns : 0);
    return 0;
}

static int equip(struct detail *detail, struct error *err) {
    sqlite3 *database = trace_database(detail->trace);
    if (detail_register(detail) < 0 || register_functions(database) != SQLITE_OK ||
        create_views(database) != SQLITE_OK)
        trace_read_failed(detail->trace);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_set_authorizer(database, authorize, nullptr);
    sqlite3_progress_handler(database, STEPS_PER_UPDATE, show_progress, detail);
    return trace_check(detail->trace, err);
}

static int refuse(struct error *err) {
    return error_set(err, "sql only reads: the query must be a SELECT");
}

static int explain_missing_table(struct trace *trace, struct error *err) {
    g_autoptr(GString) text = g_string_new(sqlite3_errmsg(trace_database(trace)));
    g_string_append(text, "\nThere are: ");
    for (const struct detail_table *table = detail_tables; table->name; table++)
        g_string_append_printf(text, "%s, ", table->name);
    TRACE_ROWS (row, trace,
                "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1 LIMIT 50")
        g_string_append_printf(text, "%s, ", row_text(&row, 0));
    return error_set(err, "%sstall_details.", text->str);
}

static int explain_failure(struct trace *trace, struct error *err) {
    sqlite3 *database = trace_database(trace);
    const int code = sqlite3_errcode(database);
    if (code == SQLITE_CORRUPT || code == SQLITE_IOERR || code == SQLITE_BUSY)
        trace_read_failed(trace);
    if (trace_check(trace, err) < 0)
        return -1;
    if (code == SQLITE_AUTH)
        return refuse(err);
    if (g_str_has_prefix(sqlite3_errmsg(database), "no such table"))
        return explain_missing_table(trace, err);
    return error_set(err, "the query failed: %s", sqlite3_errmsg(database));
}

static bool holds_a_statement(sqlite3 *database, const char *sql) {
    sqlite3_stmt *statement = nullptr;
    const bool found =
        sqlite3_prepare_v2(database, sql, -1, &statement, nullptr) != SQLITE_OK || statement;
    sqlite3_finalize(statement);
    return found;
}

static int prepare_query(struct trace *trace, const char *query, sqlite3_stmt **statement,
                         struct error *err) {
    const char *rest = nullptr;
    if (sqlite3_prepare_v2(trace_database(trace), query, -1, statement, &rest) != SQLITE_OK)
        return explain_failure(trace, err);
    if (!*statement)
        return error_set(err, "the query is empty");
    if (!sqlite3_stmt_readonly(*statement) || sqlite3_column_count(*statement) == 0)
        return refuse(err);
    if (holds_a_statement(trace_database(trace), rest))
        return error_set(err, "give one query at a time");
    return 0;
}

int print_query(const char *path, const char *query, enum result_format format, FILE *out,
                struct query_outcome *outcome, struct error *err) {
    *outcome = (struct query_outcome){};
    struct detail detail = {trace_open_snapshot(path, err), outcome, progress_begin("Querying")};
    sqlite3_stmt *statement = nullptr;
    int status = -1;
    if (detail.trace && equip(&detail, err) == 0 &&
        prepare_query(detail.trace, query, &statement, err) == 0) {
        struct watchdog *watchdog = watchdog_start(detail.trace);
        const int last = print_results(statement, format, out, &detail.progress);
        watchdog_stop(watchdog);
        status = last == SQLITE_DONE || last == SQLITE_ROW ? trace_check(detail.trace, err)
                                                           : explain_failure(detail.trace, err);
    }
    progress_clear(&detail.progress);
    sqlite3_finalize(statement);
    trace_close(detail.trace);
    return status;
}
