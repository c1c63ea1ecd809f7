#include "schemas/trace_schema.h"

#include <glib.h>

static const char trace_tables[] = {
#embed "schemas/trace.sql"
    , 0};
static const char diagnosis_tables[] = {
#embed "schemas/diagnosis.sql"
    , 0};

enum { MAX_SCHEMA_STEPS = 100000 }; // Enough for ten thousand tables.

char *trace_schema_sql() {
    return g_strconcat(trace_tables, diagnosis_tables, nullptr);
}

// Without comments, and with a single space between words.
static char *plain_form(const char *sql) {
    GString *plain = g_string_new(nullptr);
    for (const char *at = sql; *at; at++) {
        if (at[0] == '-' && at[1] == '-')
            at += strcspn(at, "\n") - 1;
        else if (!g_ascii_isspace(*at))
            g_string_append_c(plain, *at);
        else if (plain->len && plain->str[plain->len - 1] != ' ')
            g_string_append_c(plain, ' ');
    }
    return g_string_free(plain, false);
}

// From each statement that makes a table or an index, to that one's name.
static GHashTable *wanted_definitions() {
    g_autofree char *sql = trace_schema_sql(), *plain = plain_form(sql);
    g_auto(GStrv) statements = g_strsplit(plain, ";", 0);
    GHashTable *wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **each = statements; *each; each++) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(*each), " ", 4);
        if (words[0] && !g_str_equal(words[1], "VIEW"))
            g_hash_table_insert(wanted, g_strdup(*each), g_strdup(words[2]));
    }
    return wanted;
}

static int interrupt(void *) {
    return true;
}

static int compare_definitions(sqlite3_stmt *rows, bool allows_additions, struct error *fault) {
    g_autoptr(GHashTable) missing = wanted_definitions();
    bool has_additions = false;
    int rc;
    while ((rc = sqlite3_step(rows)) == SQLITE_ROW) {
        g_autofree char *plain = plain_form((const char *)sqlite3_column_text(rows, 0));
        has_additions |= !g_hash_table_remove(missing, plain) && sqlite3_column_int(rows, 1);
    }
    if (rc != SQLITE_DONE)
        return rc;
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_values(missing), (GCompareFunc)strcmp);
    if (names)
        error_set(fault, "the table or index '%s' is missing or altered", (char *)names->data);
    else if (has_additions && !allows_additions)
        error_set(fault, "an index has been added to it");
    else
        return SQLITE_OK;
    return SQLITE_CORRUPT;
}

int check_trace_schema(sqlite3 *database, bool allows_additions, struct error *fault) {
    sqlite3_stmt *rows = nullptr;
    sqlite3_progress_handler(database, MAX_SCHEMA_STEPS, interrupt, nullptr);
    error_set(fault, "its list of tables cannot be read");
    int rc = sqlite3_prepare_v2(database,
                                "SELECT sql, type LIKE 'index' FROM sqlite_schema WHERE sql != ''",
                                -1, &rows, nullptr);
    if (rc == SQLITE_OK)
        rc = compare_definitions(rows, allows_additions, fault);
    sqlite3_finalize(rows);
    sqlite3_progress_handler(database, 0, nullptr, nullptr);
    return rc == SQLITE_INTERRUPT ? SQLITE_CORRUPT : rc;
}

int check_trace_pages(sqlite3 *database, struct error *fault) {
    sqlite3_stmt *verdict = nullptr;
    bool sound = true;
    int rc = sqlite3_prepare_v2(database, "PRAGMA main.quick_check(1)", -1, &verdict, nullptr);
    if (rc == SQLITE_OK && sqlite3_step(verdict) == SQLITE_ROW)
        sound = g_strcmp0((const char *)sqlite3_column_text(verdict, 0), "ok") == 0;
    if (rc == SQLITE_OK)
        rc = sqlite3_finalize(verdict);
    error_set(fault, "its pages fail SQLite's quick_check");
    return sound ? rc : SQLITE_CORRUPT;
}
