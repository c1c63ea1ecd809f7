#include "viewer/database.h"

#include "schemas/trace_format.h"
#include "schemas/trace_schema.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 5000 };

int database_failure(sqlite3 *database, const char *path, struct error *err) {
    switch (sqlite3_errcode(database)) {
    case SQLITE_NOTADB:
        return error_set(err,
                         "cannot read %s: it is not a uvtrace trace.\n"
                         "uvtrace import makes one from a Chrome trace.",
                         path);
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return error_set(err, "cannot read %s: another program keeps it locked", path);
    case SQLITE_INTERRUPT:
        return error_set(err, "cannot read %s: it is damaged (a table in it has no end)", path);
    case SQLITE_TOOBIG:
        return error_set(err, "cannot read %s: it is damaged (a row larger than 64 KiB)", path);
    case SQLITE_CORRUPT:
    case SQLITE_ERROR:
        return error_set(err, "cannot read %s: it is damaged or cut short (%s)", path,
                         sqlite3_errmsg(database));
    default:
        return error_set(err, "cannot read %s: %s", path, sqlite3_errmsg(database));
    }
}

// SQLite would wait for ever on a pipe, and takes an empty file for a new database.
static int check_file(const char *path, struct error *err) {
    struct stat status;
    if (stat(path, &status) < 0 || access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %s%s", path, strerror(errno),
                         errno == ENOENT ? ".\nuvtrace record -- COMMAND makes a trace." : "");
    if (S_ISDIR(status.st_mode))
        return error_set(err,
                         "cannot read %s: it is a folder, not a trace.\n"
                         "uvtrace import makes one from an LTTng folder.",
                         path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "cannot read %s: it is not a regular file", path);
    if (status.st_size == 0)
        return error_set(err, "cannot read %s: it is empty", path);
    return 0;
}

static int read_number(sqlite3 *database, const char *sql, int64_t *number) {
    sqlite3_stmt *statement = nullptr;
    int status = sqlite3_prepare_v2(database, sql, -1, &statement, nullptr);
    if (status == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
        *number = sqlite3_column_int64(statement, 0);
    return status == SQLITE_OK ? sqlite3_finalize(statement) : status;
}

// Nothing that the file defines may run: no view, trigger, function or virtual table.
static sqlite3 *connect_warily(const char *path, const char *options) {
    g_autofree char *here = g_get_current_dir();
    g_autofree char *full = g_build_filename(*path == '/' ? "/" : here, path, nullptr);
    g_autofree char *escaped = g_uri_escape_string(full, "/", FALSE);
    g_autofree char *uri = g_strconcat("file://", escaped, "?mode=ro", options, nullptr);
    sqlite3 *database = nullptr;
    sqlite3_open_v2(uri, &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                    nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_drop_modules(database, (const char *[]){"json_each", "json_tree", nullptr});
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, TRACE_MAX_ROW_BYTES);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    return database;
}

// A trace whose writer was killed is still in WAL mode, and reading that takes files beside it.
// Where those cannot be made, no writer is at work either: read the log into private memory, or
// do without a log that is not there.
static sqlite3 *connect_on_any_medium(const char *path) {
    int64_t ignored = 0;
    sqlite3 *database = connect_warily(path, "");
    const int status = read_number(database, "PRAGMA application_id", &ignored);
    if (status != SQLITE_CANTOPEN && status != SQLITE_READONLY)
        return database;
    g_autofree char *log = g_strconcat(sqlite3_db_filename(database, "main"), "-wal", nullptr);
    sqlite3_close(database);
    database = connect_warily(path, access(log, F_OK) == 0 ? "&vfs=unix-none" : "&immutable=1");
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_exec(database, "PRAGMA locking_mode = EXCLUSIVE", nullptr, nullptr, nullptr);
    return database;
}

static int check_format(sqlite3 *database, const char *path, struct error *err) {
    int64_t application = 0, version = 0;
    if (read_number(database, "PRAGMA application_id", &application) != SQLITE_OK ||
        read_number(database, "PRAGMA user_version", &version) != SQLITE_OK)
        return database_failure(database, path, err);
    if (application != TRACE_APPLICATION_ID)
        return error_set(err, "cannot read %s: it is an SQLite database, but not a uvtrace trace",
                         path);
    if (version > TRACE_FORMAT)
        return error_set(err,
                         "cannot read %s: it is in format %" G_GINT64_FORMAT
                         ", and this uvtrace reads up to %d.\nInstall a newer uvtrace to open it.",
                         path, version, TRACE_FORMAT);
    return 0;
}

static int check_tables(sqlite3 *database, const char *path, struct error *err) {
    int64_t computed_columns = 0;
    struct error fault;
    sqlite3_exec(database, "PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr);
    const int status = check_trace_schema(database, true, &fault);
    if (status == SQLITE_CORRUPT)
        return error_set(err, "cannot read %s: it is damaged or cut short (%s)", path, fault.text);
    if (status != SQLITE_OK ||
        read_number(database,
                    "SELECT count(*) FROM sqlite_schema t, pragma_table_xinfo(t.name) c "
                    "WHERE t.type = 'table' AND c.hidden",
                    &computed_columns) != SQLITE_OK)
        return database_failure(database, path, err);
    if (computed_columns)
        return error_set(err, "cannot read %s: it has computed columns, which no trace has", path);
    return 0;
}

sqlite3 *database_open(const char *path, struct error *err) {
    if (check_file(path, err) < 0)
        return nullptr;
    sqlite3 *database = connect_on_any_medium(path);
    if (check_format(database, path, err) == 0 && check_tables(database, path, err) == 0)
        return database;
    sqlite3_close(database);
    return nullptr;
}
