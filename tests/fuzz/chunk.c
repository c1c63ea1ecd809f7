// An input chooses a reader and a range, and holds the chunks of a loop: each either as words,
// which are then compressed, or as the stored bytes themselves.
#include "schemas/chunk.h"
#include "collector/stream.h"
#include "tests/fuzz/harness/events.h"
#include "tests/fuzz/harness/fuzz.h"
#include "viewer/explain/explain.h"
#include "viewer/export/export.h"
#include "viewer/report/report.h"
#include "viewer/scan.h"
#include "viewer/sql/sql.h"
#include "viewer/tui/app.h"

struct request {
    uint8_t reader, types;
    uint16_t iteration;
    uint32_t from_ns;
    uint64_t to_ns;
};

struct given_chunk {
    uint32_t start_ns, end_ns;
    uint16_t bytes;
    uint8_t sequence, first_iteration, last_iteration, is_compressed;
};

static const char *path;
static sqlite3 *database;
static struct chunk_codec *codec;
static FILE *nowhere;

// The other tables are those of the seeds' events.
static void make_trace(void) {
    path = fuzz_file("trace.db", "", 0);
    struct error err;
    struct store *store =
        store_open(&(struct store_options){path, "record", NS_PER_S, 1, SEED_THRESHOLD_NS}, &err);
    struct stream *stream = stream_open(store, &(struct loop_info){.queues_traced = true}, NULL);
    g_autoptr(GArray) words = seed_words();
    const uint32_t *at = (const void *)words->data, *end = at + words->len;
    while (at < end)
        at = stream_feed(stream, at, end, NULL);
    stream_close(stream, 0);
    if (store_close(store, &err) < 0)
        g_error("%s", err.text);
    sqlite3_open(path, &database);
    sqlite3_exec(database,
                 "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
                 "UPDATE trace SET dropped_chunks = 1",
                 NULL, NULL, NULL);
    codec = chunk_codec_open();
    nowhere = fopen("/dev/null", "we");
}

static void store_chunk(sqlite3_stmt *insert, struct fuzz_input *input) {
    static uint32_t words[UINT16_MAX / sizeof(uint32_t) + 1];
    struct given_chunk given;
    fuzz_take(input, &given, sizeof given);
    size_t size = fuzz_take(input, words, given.bytes);
    const void *bytes =
        given.is_compressed ? words : chunk_encode(codec, words, size / sizeof *words, &size);
    const int64_t values[] = {given.sequence, given.start_ns, given.end_ns, given.first_iteration,
                              given.last_iteration};
    int place = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        sqlite3_bind_int64(insert, place++, values[i]);
    sqlite3_bind_blob(insert, place, bytes, (int)size, SQLITE_STATIC);
    g_assert(sqlite3_step(insert) == SQLITE_DONE);
    sqlite3_reset(insert);
}

static void store_chunks(struct fuzz_input *input) {
    sqlite3_stmt *insert = NULL;
    sqlite3_exec(database, "BEGIN; DELETE FROM chunks", NULL, NULL, NULL);
    sqlite3_prepare_v2(database, "INSERT INTO chunks VALUES (NULL, 1, ?, ?, ?, ?, ?, 0, ?)", -1,
                       &insert, NULL);
    while (input->size)
        store_chunk(insert, input);
    sqlite3_finalize(insert);
    g_assert(sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK);
}

static bool read_by_scan(const struct request *request, struct error *err) {
    struct trace *trace = trace_open(path, err);
    const struct scan_range range = {request->from_ns, request->to_ns, request->iteration,
                                     UINT64_MAX};
    struct scan *scan = request->types < 2 * SCAN_CHUNK ? scan_open(trace, 1, range, request->types)
                                                        : scan_open_chunk(trace, 1, request->types);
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

static bool read_by_sql(const struct request *request, struct error *err) {
    static const char *const tables[] = {"spans", "iterations", "events", "jobs", "gaps"};
    g_autofree char *query =
        g_strconcat("SELECT * FROM ", tables[request->types % G_N_ELEMENTS(tables)], NULL);
    struct query_outcome outcome;
    return print_query(path, query, RESULT_JSON, nowhere, &outcome, err) == 0;
}

static bool read_by_report(const struct request *request, struct error *err) {
    const struct report_options options = {path, request->types & 1, true, 1, request->iteration};
    return print_report(&options, nowhere, &(struct report_outcome){0}, err) == 0;
}

static bool read_by_export(const struct request *request, struct error *err) {
    const struct export_options options = {
        path, fuzz_file("out", "", 0), "chrome",      EXPORT_NO_STALL,
        0,    request->from_ns,        request->to_ns};
    return export_trace(&options, &(struct error){0}, err) == 0;
}

static struct code_place as_generated(G_GNUC_UNUSED void *context, const struct code_place *place) {
    return *place;
}

static bool in_no_module(G_GNUC_UNUSED void *context, const char *module,
                         G_GNUC_UNUSED uint64_t offset, G_GNUC_UNUSED struct code_place *place) {
    fuzz_use_text(module);
    return false;
}

static bool read_by_explain(const struct request *request, struct error *err) {
    struct trace *trace = trace_open(path, err);
    const struct explain_options options = {request->types & 1, request->types + 1U,
                                            .finder = {as_generated, in_no_module}};
    print_explanation(trace, &options, nowhere);
    const bool read = trace_check(trace, err) == 0;
    trace_close(trace);
    return read;
}

static bool read_by_view(const struct request *request, struct error *err) {
    enum { WIDTH = 80, HEIGHT = 24 };
    static const char *const keys[] = {"\rjj +l", "Gk\r]", "3\r", "4j\r", "5", "-n k"};
    const struct tui_options options = {false, TUI_UNSET, TUI_UNSET, TUI_UNSET};
    struct app *app = app_open(path, &options, err);
    if (!app)
        return false;
    struct canvas *canvas = canvas_open(WIDTH, HEIGHT, false);
    for (const char *key = keys[request->types % G_N_ELEMENTS(keys)];; key++) {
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

static bool (*const readers[])(const struct request *, struct error *) = {
    read_by_scan, read_by_sql, read_by_report, read_by_export, read_by_explain, read_by_view};

bool fuzz_one(const uint8_t *data, size_t size) {
    if (!path)
        make_trace();
    struct fuzz_input input = {data, size};
    struct request request;
    fuzz_take(&input, &request, sizeof request);
    store_chunks(&input);
    return readers[request.reader % G_N_ELEMENTS(readers)](&request, &(struct error){0});
}

void fuzz_make_seeds(void) {
    g_autoptr(GArray) words = seed_words();
    struct chunk_codec *encoder = chunk_codec_open();
    size_t size;
    const void *packed = chunk_encode(encoder, (const void *)words->data, words->len, &size);
    const struct given_chunk plain = {0, 3 * NS_PER_MS, (uint16_t)(words->len * 4), 0, 0, 1};
    const struct given_chunk compressed = {0, 4 * NS_PER_MS, (uint16_t)size, 1, 1, 2, true};
    for (uint8_t reader = 0; reader < G_N_ELEMENTS(readers); reader++) {
        const struct request request = {reader, SCAN_CHUNK * 2 - 2, 1, 0, UINT64_MAX};
        g_autoptr(GByteArray) seed = g_byte_array_new();
        g_byte_array_append(seed, (const void *)&request, sizeof request);
        g_byte_array_append(seed, (const void *)&plain, sizeof plain);
        g_byte_array_append(seed, (const void *)words->data, plain.bytes);
        if (readers[reader] == read_by_scan) {
            g_byte_array_append(seed, (const void *)&compressed, sizeof compressed);
            g_byte_array_append(seed, packed, compressed.bytes);
        }
        fuzz_seed(seed->data, seed->len);
    }
    chunk_codec_close(encoder);
}
