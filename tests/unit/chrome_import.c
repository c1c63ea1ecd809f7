// The Chrome import on slices that overlap in any way, and on JSON that comes in any pieces.
#include "collector/import/chrome.h"
#include "collector/import/chrome_json.h"
#include "tests/unit/random.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

static void append_slice(GString *json) {
    static const char *const names[] = {"RunTask",       "FunctionCall", "TimerFire",
                                        "Layout",        "MinorGC",      "Other",
                                        "RunMicrotasks", "Paint",        "FireAnimationFrame"};
    g_string_append_printf(
        json,
        ",{\"name\":\"%s\",\"ph\":\"%c\",\"pid\":1,\"tid\":1,\"ts\":%u,\"dur\":%u,\"args\":{"
        "\"ignored\":[{\"name\":[]}],\"data\":{\"functionName\":\"f%u\",\"url\":\"a.js\"}}}",
        names[random_below(G_N_ELEMENTS(names))], "XXXXXXBEE"[random_below(9)],
        4 * (1 + random_below(1 << 17)), 4 * (uint32_t)random_magnitude(15), random_below(5));
}

// Parents may be missing or form a cycle, and time may step back.
static void append_profile_chunk(GString *json, uint32_t number) {
    g_string_append_printf(
        json,
        ",{\"name\":\"ProfileChunk\",\"ph\":\"P\",\"pid\":1,\"id\":1,\"ts\":%u,\"args\":{\"data\":{"
        "\"cpuProfile\":{\"nodes\":[{\"id\":%u,\"parent\":%u,\"callFrame\":{\"url\":\"a.js\","
        "\"functionName\":\"f%u\"}}],\"samples\":[%u,%u]},\"timeDeltas\":[%u,-40]}}}",
        number, number, random_below(50), random_below(5), random_below(50), random_below(50),
        4 * random_below(6000));
}

// Its times are multiples of 4 us, which are whole ticks.
static GString *random_trace() {
    GString *json = g_string_new("[{\"name\":\"Profile\",\"ph\":\"P\",\"pid\":1,\"tid\":1,\"id\":1,"
                                 "\"ts\":0},{\"name\":\"Paint\",\"ph\":\"X\",\"pid\":1,\"tid\":1,"
                                 "\"ts\":4,\"dur\":4}");
    for (uint32_t i = 0; i < 40; i++) {
        append_profile_chunk(json, i);
        for (uint32_t count = random_below(5); count; count--)
            append_slice(json);
    }
    return g_string_append_c(json, ']');
}

static int64_t query(const char *path, const char *sql) {
    sqlite3 *database;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, nullptr), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, nullptr), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    const int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return value;
}

static void samples_and_totals_agree(void **state) {
    g_autofree char *folder = g_dir_make_tmp(nullptr, nullptr);
    g_autofree char *path = g_build_filename(folder, "trace.db", nullptr);
    const struct import_options options = {path, 50000000};
    int64_t stalls = 0;
    for (int round = 0; round < 40; round++) {
        g_autoptr(GString) json = random_trace();
        struct error err;
        assert_int_equal(import_chrome_json(json->str, json->len, &options, &err), 0);
        assert_int_equal(query(path, "SELECT count(*) FROM phase_totals t WHERE busy_ns != (SELECT"
                                     " total(weight_ns) FROM samples WHERE phase = t.phase"
                                     " AND ifnull(queue, 'none') = t.queue)"),
                         0);
        assert_int_equal(query(path, "SELECT count(*) FROM diagnoses"),
                         query(path, "SELECT count(*) FROM stalls"));
        stalls += query(path, "SELECT count(*) FROM stalls");
        unlink(path);

        assert_int_equal(import_chrome_json(json->str, random_below(json->len), &options, &err),
                         -1);
        assert_int_equal(access(path, F_OK), -1);
    }
    assert_true(stalls > 20);
    assert_int_equal(rmdir(folder), 0);
}

static void describe_event(void *text, const struct chrome_event *event) {
    for (int i = 0; i < EVENT_TEXTS; i++)
        g_string_append_printf(text, "%s,", event->texts[i]->str);
    for (int i = 0; i < NUMBER_COUNT; i++)
        g_string_append_printf(text, "%f,", event->numbers[i]);
    g_string_append_printf(text, "%u,%u\n", event->items->len, event->lists[LIST_NODES]->len);
}

static GString *read_in_pieces(const GString *json, uint32_t longest) {
    GString *events = g_string_new(nullptr);
    struct chrome_json *reader = chrome_json_open(describe_event, events);
    struct error err;
    for (size_t at = 0, size; at < json->len; at += size) {
        size = 1 + random_below(longest);
        size = MIN(size, json->len - at);
        assert_int_equal(chrome_json_feed(reader, json->str + at, size, &err), 0);
    }
    assert_int_equal(chrome_json_finish(reader, &err), 0);
    chrome_json_close(reader);
    return events;
}

static void pieces_make_no_difference(void **state) {
    for (int round = 0; round < 20; round++) {
        g_autoptr(GString) json = random_trace();
        g_autoptr(GString) whole = read_in_pieces(json, UINT32_MAX);
        g_autoptr(GString) pieces = read_in_pieces(g_string_prepend(json, "\xef\xbb\xbf"), 7);
        assert_true(whole->len > 1000);
        assert_string_equal(pieces->str, whole->str);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(samples_and_totals_agree),
                                       cmocka_unit_test(pieces_make_no_difference)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
