#include "viewer/sql/results.h"

#include "common/text.h"
#include "schemas/stall_json.h"
#include "viewer/canvas.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

// A table's columns are as wide as its first rows need; a later value that is wider pushes on.
enum { MEASURED_ROWS = 1000, MAX_PADDING = 100, FLUSH_BYTES = 1 << 16 };

struct results {
    sqlite3_stmt *statement;
    int column_count, status;
    FILE *out;
    bool to_terminal, ascii;
    struct progress *progress;
    GString *text; // Not yet written.
};

static void flush_text(struct results *results) {
    if (results->to_terminal)
        progress_clear(results->progress);
    fwrite(results->text->str, 1, results->text->len, results->out);
    g_string_truncate(results->text, 0);
}

static bool next_result(struct results *results) {
    if (results->text->len >= FLUSH_BYTES)
        flush_text(results);
    if (results->status != SQLITE_ROW || ferror(results->out))
        return false;
    results->status = sqlite3_step(results->statement);
    return results->status == SQLITE_ROW;
}

static bool is_number(const struct results *results, int column) {
    const int type = sqlite3_column_type(results->statement, column);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

// For g_free; NULL for NULL. A blob comes in hexadecimal.
static char *column_text(const struct results *results, int column) {
    if (sqlite3_column_type(results->statement, column) != SQLITE_BLOB)
        return g_strdup((const char *)sqlite3_column_text(results->statement, column));
    const uint8_t *bytes = sqlite3_column_blob(results->statement, column);
    GString *digits = g_string_new(nullptr);
    for (int i = 0; i < sqlite3_column_bytes(results->statement, column); i++)
        g_string_append_printf(digits, "%02x", bytes[i]);
    return g_string_free(digits, FALSE);
}

static void append_number(struct results *results, int column) {
    g_string_append(results->text, (const char *)sqlite3_column_text(results->statement, column));
}

static bool looks_like_formula(const char *text) {
    if (*text == '\t' || *text == '\r')
        return true;
    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return *text && g_utf8_strchr("=+-@＝＋－＠", -1, g_utf8_get_char(text));
}

static void append_csv_text(struct results *results, const char *raw) {
    g_autofree char *text =
        results->to_terminal ? text_escape(raw, results->ascii) : g_utf8_make_valid(raw, -1);
    // Some spreadsheets split at semicolons and tabs too.
    const bool quoted = !*text || strpbrk(text, ",\"\r\n;\t");
    g_string_append(results->text, quoted ? "\"" : "");
    g_string_append(results->text, looks_like_formula(text) ? "'" : "");
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            g_string_append_c(results->text, '"');
        g_string_append_c(results->text, *at);
    }
    g_string_append(results->text, quoted ? "\"" : "");
}

static void append_csv_value(struct results *results, int column) {
    g_autofree char *text = is_number(results, column) ? nullptr : column_text(results, column);
    if (text)
        append_csv_text(results, text);
    else if (is_number(results, column))
        append_number(results, column);
}

static void print_csv(struct results *results) {
    for (int i = 0; i < results->column_count; i++) {
        append_csv_text(results, sqlite3_column_name(results->statement, i));
        g_string_append_c(results->text, i + 1 < results->column_count ? ',' : '\n');
    }
    while (next_result(results)) {
        for (int i = 0; i < results->column_count; i++) {
            append_csv_value(results, i);
            g_string_append_c(results->text, i + 1 < results->column_count ? ',' : '\n');
        }
    }
}

// Takes the value.
static char *json_text(json_t *value) {
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
    return text;
}

static void append_json_value(struct results *results, int column) {
    const int type = sqlite3_column_type(results->statement, column);
    if (type == SQLITE_INTEGER) {
        append_number(results, column);
        return;
    }
    g_autofree char *digits = type == SQLITE_BLOB ? column_text(results, column) : nullptr;
    char *text =
        json_text(digits ? json_string(digits) : json_of_column(results->statement, column));
    g_string_append(results->text, text);
    free(text);
}

static void print_json(struct results *results) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(free);
    for (int i = 0; i < results->column_count; i++)
        g_ptr_array_add(keys, json_text(json_any_text(sqlite3_column_name(results->statement, i))));
    g_string_append_c(results->text, '[');
    for (bool first = true; next_result(results); first = false) {
        g_string_append(results->text, first ? "{" : ",\n {");
        for (int i = 0; i < results->column_count; i++) {
            g_string_append(results->text, i ? ", " : "");
            g_string_append(results->text, g_ptr_array_index(keys, i));
            g_string_append(results->text, ": ");
            append_json_value(results, i);
        }
        g_string_append_c(results->text, '}');
    }
    g_string_append(results->text, "]\n");
}

struct table_column {
    int width;
    bool numeric;
};

static void hold_row(struct results *results, GPtrArray *cells, struct table_column *columns) {
    for (int i = 0; i < results->column_count; i++) {
        const bool number = is_number(results, i);
        g_autofree char *text = column_text(results, i);
        g_ptr_array_add(cells, number ? g_steal_pointer(&text) : text_escape(text, results->ascii));
        columns[i].numeric |= number;
    }
}

static void append_spaces(GString *text, int count) {
    for (int i = 0; i < count; i++)
        g_string_append_c(text, ' ');
}

static int cell_width(const char *cell) {
    return g_str_is_ascii(cell) ? (int)strlen(cell) : text_columns(cell);
}

static void append_held_rows(struct results *results, GPtrArray *cells,
                             const struct table_column *columns) {
    for (int i = 0, owed = 0; i < (int)cells->len; i++) {
        const int index = i % results->column_count;
        const char *cell = g_ptr_array_index(cells, i);
        const int padding = MAX(columns[index].width - cell_width(cell), 0);
        owed += columns[index].numeric ? padding : 0;
        if (*cell) {
            append_spaces(results->text, owed);
            g_string_append(results->text, cell);
            owed = 0;
        }
        owed += 2 + (columns[index].numeric ? 0 : padding);
        if (index + 1 == results->column_count) {
            g_string_append_c(results->text, '\n');
            owed = 0;
        }
    }
    g_ptr_array_set_size(cells, 0);
}

static void print_table(struct results *results) {
    const int count = results->column_count;
    struct table_column *columns = g_new0(struct table_column, (size_t)count);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++)
        g_ptr_array_add(cells,
                        text_escape(sqlite3_column_name(results->statement, i), results->ascii));
    for (int row = 0; row < MEASURED_ROWS && next_result(results); row++)
        hold_row(results, cells, columns);
    for (int i = 0; i < (int)cells->len; i++) {
        const int width = cell_width(g_ptr_array_index(cells, i));
        columns[i % count].width = CLAMP(width, columns[i % count].width, MAX_PADDING);
    }
    append_held_rows(results, cells, columns);
    while (next_result(results)) {
        hold_row(results, cells, columns);
        append_held_rows(results, cells, columns);
    }
    g_free(columns);
}

int print_results(sqlite3_stmt *statement, enum result_format format, FILE *out,
                  struct progress *progress) {
    g_autoptr(GString) text = g_string_new(nullptr);
    struct results results = {.statement = statement,
                              .column_count = sqlite3_column_count(statement),
                              .status = SQLITE_ROW,
                              .out = out,
                              .to_terminal = isatty(fileno(out)),
                              .ascii = terminal_of(out).ascii,
                              .progress = progress,
                              .text = text};
    if (format == RESULT_CSV)
        print_csv(&results);
    else if (format == RESULT_JSON)
        print_json(&results);
    else
        print_table(&results);
    if (results.status == SQLITE_DONE)
        flush_text(&results);
    return results.status;
}
