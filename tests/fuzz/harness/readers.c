#include "tests/fuzz/harness/readers.h"

#include "collector/stream.h"
#include "tests/fuzz/harness/events.h"
#include "tests/fuzz/harness/fuzz.h"
#include "viewer/diff/diff.h"
#include "viewer/explain/explain.h"
#include "viewer/export/export.h"
#include "viewer/report/report.h"
#include "viewer/scan.h"
#include "viewer/sql/sql.h"
#include "viewer/tui/app.h"

static const char *path;
static FILE *nowhere;

// What no event gives.
static const char additions[] =
    "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
    "UPDATE trace SET dropped_chunks = 1, profiled = 1; INSERT INTO notices VALUES ('a notice');"
    "INSERT INTO degraded VALUES (1, 'requests', 'a reason');"
    "INSERT INTO loops (id, process, tid, role, phase_order, queues_traced, start_ns, end_ns)"
    " VALUES (2, 1, 2, 'worker', 'timers_last', 1, 0, 9);"
    "INSERT INTO frames VALUES (1, 'f', '/a.js', 2, 'js', 'application'),"
    " (2, 'g', '/node_modules/m/b.js', 3, 'js', 'dependency'),"
    " (3, 'read', NULL, NULL, 'native', 'runtime');"
    "INSERT INTO stacks VALUES (1, NULL, 1), (2, 1, 2), (3, 2, 3);"
    "INSERT INTO samples SELECT NULL, 1, id * 600000, 600000, 'timers', 'none', 'cpu', id FROM "
    "stacks;"
    "INSERT INTO diagnoses SELECT id, 'cpu', 9, 1, 1, 1, 'read', 2, 0.9, 'readFileSync', 1, 3,"
    " 'GET /', 3, 'a note' FROM stalls;"
    "INSERT INTO source_lines VALUES ('/node_modules/m/b.js', 3, 'g()')";

sqlite3 *open_seed_trace() {
    path = fuzz_file("trace.db", "", 0);
    struct error err;
    struct store *store =
        store_open(&(struct store_options){path, "record", NS_PER_S, 1, SEED_THRESHOLD_NS}, &err);
    struct stream *stream = stream_open(store, &(struct loop_info){.queues_traced = true}, nullptr);
    g_autoptr(GArray) words = seed_words();
    const uint32_t *at = (const void *)words->data, *end = at + words->len;
    while (at < end)
        at = stream_feed(stream, at, end, nullptr);
    stream_close(stream, 0);
    if (store_close(store, &err) < 0)
        g_error("%s", err.text);
    sqlite3 *database;
    if (sqlite3_open(path, &database) ||
        sqlite3_exec(database, additions, nullptr, nullptr, nullptr))
        g_error("%s", sqlite3_errmsg(database));
    nowhere = fopen("/dev/null", "we");
    return database;
}

static bool read_by_scan(const struct read_request *request, struct error *err) {
    struct trace *trace = trace_open(path, err);
    if (!trace)
        return false;
    const struct scan_range range = {request->from_ns, request->to_ns, request->iteration,
                                     UINT64_MAX};
    struct scan *scan = request->variant < 2 * SCAN_CHUNK
                            ? scan_open(trace, 1, range, request->variant)
                            : scan_open_chunk(trace, 1, request->variant);
    bool has_span = false;
    for (const struct scan_item *item; (item = scan_next(scan));) {
        has_span |= item->type == SCAN_SPAN;
        g_assert(item->type != SCAN_SPAN ||
                 (item->span.phase < PHASE_COUNT && item->span.start_ns <= item->span.end_ns));
    }
    scan_close(scan);
    trace_close(trace);
    return has_span;
}

static bool read_by_sql(const struct read_request *request, struct error *err) {
    static const char *const tables[] = {"spans", "iterations", "events", "jobs", "gaps"};
    g_autofree char *query =
        g_strconcat("SELECT * FROM ", tables[request->variant % G_N_ELEMENTS(tables)], nullptr);
    struct query_outcome outcome;
    return print_query(path, query, RESULT_JSON, nowhere, &outcome, err) == 0;
}

static bool read_by_report(const struct read_request *request, struct error *err) {
    const struct report_options options = {path, request->variant & 1, request->variant & 2,
                                           request->variant & 4 ? 1 : NOT_GIVEN,
                                           request->iteration ? request->iteration : NOT_GIVEN};
    return print_report(&options, nowhere, &(struct report_outcome){}, err) == 0;
}

static bool read_by_export(const struct read_request *request, struct error *err) {
    static const char *const formats[] = {"chrome", "cpuprofile", "folded"};
    const struct export_options options = {path,
                                           fuzz_file("out", "", 0),
                                           formats[request->variant % G_N_ELEMENTS(formats)],
                                           EXPORT_NO_STALL,
                                           0,
                                           request->from_ns,
                                           request->to_ns};
    return export_trace(&options, &(struct error){}, err) == 0;
}

static struct code_place as_generated(void *, const struct code_place *place) {
    return *place;
}

static bool in_no_module(void *, const char *module, uint64_t, struct code_place *) {
    fuzz_use_text(module);
    return false;
}

static bool read_by_explain(const struct read_request *request, struct error *err) {
    struct trace *trace = trace_open(path, err);
    if (!trace)
        return false;
    const struct explain_options options = {request->variant & 1, request->variant + 1U,
                                            .finder = {as_generated, in_no_module}};
    print_explanation(trace, &options, nowhere);
    const bool read = trace_check(trace, err) == 0;
    trace_close(trace);
    return read;
}

static bool read_by_view(const struct read_request *request, struct error *err) {
    enum { WIDTH = 80, HEIGHT = 24 };
    static const char *const keys[] = {"\rjj +l", "Gk\r]", "3\r", "4j\r", "5",
                                       "-n k",    "f\r",   "6s",  "/g\rw"};
    const struct tui_options options = {request->variant & 1, TUI_UNSET, TUI_UNSET, TUI_UNSET};
    struct app *app = app_open(path, &options, err);
    if (!app)
        return false;
    app_refresh(app, 1);
    struct canvas *canvas = canvas_open(WIDTH, HEIGHT, false);
    for (const char *key = keys[request->variant / 2 % G_N_ELEMENTS(keys)];; key++) {
        while (app_work(app, WIDTH, HEIGHT, UINT64_MAX))
            continue;
        app_draw(app, canvas);
        if (!*key)
            break;
        app_press(app, (struct input){*key == '\r' ? PRESS_ENTER : (uint8_t)*key});
    }
    canvas_close(canvas);
    app_close(app);
    return true;
}

static bool read_by_diff(const struct read_request *request, struct error *err) {
    return print_diff(path, path, request->variant & 1, nowhere, err) == 0;
}

static bool (*const readers[READER_COUNT])(const struct read_request *, struct error *) = {
    read_by_scan,    read_by_sql,  read_by_report, read_by_export,
    read_by_explain, read_by_view, read_by_diff};

bool read_seed_trace(const struct read_request *request) {
    return readers[request->reader % READER_COUNT](request, &(struct error){});
}
