// An input chooses a reader, and lists changes to the values in a small trace's tables.
#include "tests/fuzz/harness/fuzz.h"
#include "tests/fuzz/harness/readers.h"
#include "viewer/scan.h"

enum value_type { AS_INTEGER, AS_REAL, AS_TEXT, AS_NULL, VALUE_TYPES };

struct change {
    uint16_t column;
    uint16_t type;
    uint32_t rows; // A bit for each.
    int64_t value;
};

static sqlite3 *database, *original;
static GPtrArray *updates; // A statement's text for each column.
static uint32_t chosen_rows;

static void is_chosen(sqlite3_context *call, int, sqlite3_value **) {
    sqlite3_result_int(call, (int)(chosen_rows & 1));
    chosen_rows = chosen_rows >> 1 | chosen_rows << 31;
}

static int add_update(void *, int, char **values, char **) {
    g_ptr_array_add(updates, g_strdup_printf("UPDATE OR REPLACE %s SET %s = ? WHERE is_chosen()",
                                             values[0], values[1]));
    return 0;
}

static void copy_database(sqlite3 *from, sqlite3 *to) {
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    g_assert(sqlite3_backup_step(backup, -1) == SQLITE_DONE);
    sqlite3_backup_finish(backup);
}

static void set_up() {
    if (database)
        return;
    database = open_seed_trace();
    sqlite3_open(":memory:", &original);
    copy_database(database, original);
    sqlite3_create_function(database, "is_chosen", 0, SQLITE_UTF8, nullptr, is_chosen, nullptr,
                            nullptr);
    updates = g_ptr_array_new();
    sqlite3_exec(database,
                 "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
                 " WHERE t.type = 'table'",
                 add_update, nullptr, nullptr);
}

// SQLite refuses some, such as text for an id.
static void apply(const struct change *change) {
    sqlite3_stmt *update = nullptr;
    sqlite3_prepare_v2(database, updates->pdata[change->column % updates->len], -1, &update,
                       nullptr);
    double real;
    memcpy(&real, &change->value, sizeof real);
    const char *text = (const char *)&change->value;
    if (change->type % VALUE_TYPES == AS_INTEGER)
        sqlite3_bind_int64(update, 1, change->value);
    else if (change->type % VALUE_TYPES == AS_REAL)
        sqlite3_bind_double(update, 1, real);
    else if (change->type % VALUE_TYPES == AS_TEXT)
        sqlite3_bind_text(update, 1, text, (int)strnlen(text, sizeof change->value), nullptr);
    chosen_rows = change->rows;
    sqlite3_step(update);
    sqlite3_finalize(update);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    set_up();
    copy_database(original, database);
    struct fuzz_input input = {data, size};
    struct read_request request;
    fuzz_take(&input, &request, sizeof request);
    sqlite3_exec(database, "BEGIN", nullptr, nullptr, nullptr);
    for (struct change change; fuzz_take(&input, &change, sizeof change);)
        apply(&change);
    sqlite3_exec(database, "COMMIT", nullptr, nullptr, nullptr);
    return read_seed_trace(&request);
}

void fuzz_make_seeds() {
    for (int reader = 0; reader < READER_COUNT; reader++) {
        const struct {
            struct read_request request;
            struct change changes[3];
        } seed = {
            {(uint8_t)reader, SCAN_SPAN | SCAN_JOB | SCAN_SLICE, 0, 0, UINT64_MAX},
            {{1, AS_INTEGER, ~0U, INT64_MAX}, {1, AS_INTEGER, ~0U, INT64_MIN}, {1, AS_REAL, 1}}};
        fuzz_seed(&seed, sizeof seed);
    }
}
