// The pipeline from events to tables, against a model that knows what each loop did.
#include "collector/stacks/diagnosis.h"
#include "collector/stream_live.h"
#include "common/units.h"
#include "schemas/chunk.h"
#include "schemas/iteration_sums.h"
#include "schemas/trace_format.h"
#include "tests/unit/random.h"

#include <unistd.h>

constexpr uint64_t ORIGIN_NS = 1024 * NS_PER_S;
constexpr uint64_t THRESHOLD_NS = 4 * NS_PER_MS;

struct bench {
    char *folder, *path;
    struct store *store;
    sqlite3 *db;
    uint64_t now_ns;
    // The model.
    uint64_t busy_ns, stretch_ns, stalls, stalled_ns, callbacks, jobs, events;
};

static int set_up(void **state) {
    struct bench *bench = *state = g_new0(struct bench, 1);
    bench->folder = g_dir_make_tmp(nullptr, nullptr);
    bench->path = g_build_filename(bench->folder, "trace.db", nullptr);
    bench->now_ns = ORIGIN_NS;
    return 0;
}

static int tear_down(void **state) {
    struct bench *bench = *state;
    sqlite3_close(bench->db);
    unlink(bench->path);
    const int rc = rmdir(bench->folder);
    g_free(bench->path);
    g_free(bench->folder);
    g_free(bench);
    return rc;
}

static void open_store(struct bench *bench, uint64_t max_bytes) {
    const struct store_options options = {bench->path, "record",     ORIGIN_NS,
                                          1,           THRESHOLD_NS, max_bytes};
    bench->store = store_open(&options, &(struct error){});
    assert_non_null(bench->store);
}

static void close_store(struct bench *bench) {
    struct error err;
    if (store_close(bench->store, &err) < 0)
        fail_msg("%s", err.text);
    assert_int_equal(sqlite3_open(bench->path, &bench->db), SQLITE_OK);
}

static struct stream *open_loop(struct bench *bench, uint64_t key) {
    const struct loop_info info = {.process = {.key = key, .program = "model"},
                                   .queues_traced = true};
    struct stream *stream = stream_open(bench->store, &info, nullptr);
    const uint64_t ticks = ns_to_ticks(bench->now_ns);
    stream_sync(stream, &(struct loop_state){.ticks = ticks,
                                             .busy_since_ticks = ticks,
                                             .iteration_start_ticks = ticks,
                                             .phase_start_ticks = ticks});
    return stream;
}

static int64_t ask(const struct bench *bench, const char *sql) {
    sqlite3_stmt *statement = nullptr;
    assert_int_equal(sqlite3_prepare_v2(bench->db, sql, -1, &statement, nullptr), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    const int64_t answer = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return answer;
}

static void add(struct bench *bench, struct stream *stream, enum event_kind kind,
                uint32_t argument) {
    stream_add(stream, &(struct event){.kind = kind, .argument = argument}, bench->now_ns);
    bench->events++;
}

// A collector looks in at any moment, which must change no figure.
static void pass_time(struct bench *bench, struct stream *stream, bool busy) {
    const uint64_t ns = ticks_to_ns(random_magnitude(random_below(50) ? 12 : 24));
    if (random_below(20) == 0)
        stream_advance(stream, bench->now_ns + ns / 2);
    if (random_below(200) == 0)
        stream_flush(stream, bench->now_ns + ns / 2);
    bench->now_ns += ns;
    bench->busy_ns += busy ? ns : 0;
    bench->stretch_ns += busy ? ns : 0;
}

static void run_iteration(struct bench *bench, struct stream *stream) {
    add(bench, stream, EVENT_ITERATION, PHASE_TIMERS);
    for (uint32_t left = random_below(4); left; left--, bench->callbacks++) {
        add(bench, stream, EVENT_CALLBACK, callback_argument(left, PHASE_TIMERS));
        pass_time(bench, stream, true);
        add(bench, stream, EVENT_DRAIN, QUEUE_MICROTASK);
        pass_time(bench, stream, true);
        add(bench, stream, EVENT_LEAVE, left);
        add(bench, stream, EVENT_LEAVE, 0);
        bench->jobs += left;
    }
    add(bench, stream, EVENT_WAIT, wait_argument(WAIT_TIMER, true, 1));
    bench->stalls += bench->stretch_ns >= THRESHOLD_NS;
    bench->stalled_ns += bench->stretch_ns >= THRESHOLD_NS ? bench->stretch_ns : 0;
    bench->stretch_ns = 0;
    pass_time(bench, stream, false);
    add(bench, stream, EVENT_LEAVE, 0);
}

static void count_event(void *count, const struct fold *, const struct event *event) {
    *(uint64_t *)count += event->kind != EVENT_SYNC;
}

// Each chunk is read by itself, and must end at the time that its row gives.
static uint64_t count_stored_events(const struct bench *bench) {
    static const struct fold_sink sink = {.event = count_event};
    struct chunk_codec *codec = chunk_codec_open();
    sqlite3_stmt *rows = nullptr;
    sqlite3_prepare_v2(bench->db, "SELECT words, end_ns FROM chunks", -1, &rows, nullptr);
    uint64_t events = 0;
    while (sqlite3_step(rows) == SQLITE_ROW) {
        size_t count = 0;
        const uint32_t *words = chunk_decode(codec, sqlite3_column_blob(rows, 0),
                                             (size_t)sqlite3_column_bytes(rows, 0), &count);
        struct fold fold = {};
        fold_words(&fold, words, words + count, &sink, &events);
        assert_int_equal(ticks_to_ns(fold.state.ticks) - ORIGIN_NS, sqlite3_column_int64(rows, 1));
    }
    sqlite3_finalize(rows);
    chunk_codec_close(codec);
    return events;
}

static void tables_match_the_model(void **state) {
    enum { ITERATIONS = 30000 };
    struct bench *bench = *state;
    open_store(bench, 0);
    struct stream *stream = open_loop(bench, 1);
    for (int i = 0; i < ITERATIONS; i++)
        run_iteration(bench, stream);
    stream_close(stream, 0);
    close_store(bench);
    assert_true(bench->stalls > 100);
    assert_int_equal(ask(bench, "SELECT count(*) FROM stalls WHERE NOT ongoing"), bench->stalls);
    assert_int_equal(ask(bench, "SELECT sum(duration_ns) FROM stalls"), bench->stalled_ns);
    assert_int_equal(ask(bench,
                         "SELECT count(*) FROM stalls JOIN slow_iterations i ON number ="
                         " iteration WHERE busy_ns = duration_ns AND i.queue = stalls.queue"),
                     bench->stalls);
    assert_int_equal(ask(bench, "SELECT iterations FROM loops"), ITERATIONS);
    assert_int_equal(ask(bench, "SELECT busy_ns FROM loops"), bench->busy_ns);
    assert_int_equal(ask(bench, "SELECT busy_ns + waiting_ns FROM loops"),
                     bench->now_ns - ORIGIN_NS);
    assert_int_equal(ask(bench, "SELECT sum(busy_ns) FROM rollups"), 3 * bench->busy_ns);
    assert_int_equal(ask(bench, "SELECT count(*) FROM rollups WHERE busy_ns > scale_ns"), 0);
    assert_int_equal(ask(bench, "SELECT sum(calls) FROM callbacks"), bench->callbacks);
    assert_int_equal(ask(bench, "SELECT sum(jobs) FROM phase_totals"), bench->jobs);
    assert_int_equal(ask(bench, "SELECT sum(count) FROM histograms"), ITERATIONS);
    assert_int_equal(count_stored_events(bench), bench->events);
}

// With a stack that no other sample has.
static void add_sample(const struct bench *bench, const struct stream *stream) {
    struct store_job *job = store_job_new(JOB_SUMMARY);
    for (int depth = 0; depth < 8; depth++) {
        JOB_SQL(job, "INSERT INTO frames VALUES (NULL, hex(zeroblob(20)), 'a.js', ?, 'js', '')",
                SQL_INT(depth));
        JOB_SQL(job,
                "INSERT INTO stacks VALUES (NULL, (SELECT max(id) FROM stacks WHERE ?), "
                "last_insert_rowid())",
                SQL_INT(depth));
    }
    JOB_SQL(job,
            "INSERT INTO samples VALUES (NULL, ?, ?, 1, 'timers', NULL, NULL, last_insert_rowid())",
            SQL_INT(stream_loop_id(stream)), SQL_INT(bench->now_ns - ORIGIN_NS));
    store_submit(bench->store, job);
}

static void summaries_alone_stay_under_the_cap_too(void **state) {
    enum { LOOPS = 1500, CAP_BYTES = 1 << 20 };
    struct bench *bench = *state;
    open_store(bench, CAP_BYTES);
    for (uint64_t key = 1; key <= LOOPS; key++) {
        struct stream *stream = open_loop(bench, key);
        for (int i = 0; i < 30; i++)
            run_iteration(bench, stream);
        add_sample(bench, stream);
        stream_mark_ended(stream);
        stream_close(stream, 0);
    }
    close_store(bench);
    assert_true(ask(bench, "PRAGMA page_count") * ask(bench, "PRAGMA page_size") <= CAP_BYTES);
    assert_int_equal(ask(bench, "SELECT max(id) FROM loops"), LOOPS);
    assert_true(ask(bench, "SELECT min(id) FROM loops") > 1);
    assert_true(ask(bench, "SELECT count(*) FROM samples") > 0);
    assert_int_equal(ask(bench, "SELECT count(*) FROM notices"), 2);
    assert_true(ask(bench, "SELECT count(*) FROM loops") > 50);
    assert_int_equal(ask(bench, "SELECT count(*) FROM pragma_foreign_key_check"), 0);
}

// The writer remembers the rows of stacks, which the cap deletes and whose ids it uses again.
static void a_stack_that_was_dropped_is_stored_again(void **state) {
    enum { STACKS = 6000, ROUNDS = 3, PER_JOB = 50 };
    struct bench *bench = *state;
    open_store(bench, 1 << 20);
    struct stream *stream = open_loop(bench, 1);
    struct stack_table *table = stack_table_new();
    g_autofree char *name = g_strnfill(100, 'f');
    for (uint32_t done = 0; done < STACKS * ROUNDS; done += PER_JOB) {
        struct sample samples[PER_JOB];
        for (uint32_t i = 0; i < PER_JOB; i++) {
            const struct frame frame = {name, "a.js", .line = (done + i) % STACKS + 1};
            samples[i] =
                (struct sample){bench->now_ns, frame.line,
                                stack_table_push(table, nullptr, stack_table_frame(table, &frame))};
        }
        run_iteration(bench, stream);
        stream_flush(stream, bench->now_ns);
        struct store_job *job = store_job_new(JOB_SUMMARY);
        job_add_samples(job, bench->store, table, stream_loop_id(stream), samples, PER_JOB);
        store_submit(bench->store, job);
    }
    stream_close(stream, 0);
    close_store(bench);
    stack_table_unref(table);
    assert_in_range(ask(bench, "SELECT count(*) FROM frames"), 1, STACKS - 1);
    assert_int_equal(ask(bench, "SELECT weight_ns FROM samples ORDER BY id DESC"), STACKS);
    assert_int_equal(ask(bench, "SELECT count(*) FROM samples JOIN stacks s ON s.id = stack"
                                " JOIN frames f ON f.id = frame WHERE line = weight_ns"),
                     ask(bench, "SELECT count(*) FROM samples"));
}

static int busiest_first(const void *left, const void *right) {
    return (int)(*(const int64_t *)right - *(const int64_t *)left);
}

static void a_loop_at_full_load_keeps_its_busiest_iterations(void **state) {
    enum { ITERATIONS = 5000, NOTABLE_NS = 10 * NS_PER_MS };
    struct bench *bench = *state;
    const struct store_options options = {bench->path, "record", ORIGIN_NS, 1,
                                          5 * (uint64_t)NOTABLE_NS};
    bench->store = store_open(&options, &(struct error){});
    struct stream *stream = open_loop(bench, 1);
    int64_t lesser_ns[ITERATIONS] = {}, notable = 0, expected_ns = 0;
    for (int i = 0; i < ITERATIONS; i++) {
        const uint64_t busy_ns = ticks_to_ns(
            ns_to_ticks(random_below(random_below(50) ? 4 * NS_PER_MS : 2 * NOTABLE_NS)));
        add(bench, stream, EVENT_ITERATION, PHASE_TIMERS);
        bench->now_ns += busy_ns;
        add(bench, stream, EVENT_WAIT, wait_argument(WAIT_TIMER, true, 1));
        add(bench, stream, EVENT_LEAVE, 0);
        notable += busy_ns >= NOTABLE_NS;
        lesser_ns[i] = busy_ns < NOTABLE_NS ? (int64_t)busy_ns : 0;
    }
    stream_close(stream, 0);
    close_store(bench);
    qsort(lesser_ns, ITERATIONS, sizeof *lesser_ns, busiest_first);
    for (int i = 0; i < BUSIEST_PER_SECOND; i++)
        expected_ns += lesser_ns[i];
    assert_int_equal(ask(bench, "SELECT count(*) FROM slow_iterations WHERE busy_ns >= 1e7"),
                     notable);
    assert_int_equal(ask(bench, "SELECT sum(busy_ns) FROM (SELECT busy_ns FROM slow_iterations"
                                " WHERE busy_ns < 1e7 ORDER BY busy_ns DESC LIMIT 10)"),
                     expected_ns);
    assert_int_equal(ask(bench,
                         "SELECT max(rows) FROM (SELECT count(*) AS rows FROM slow_iterations"
                         " WHERE busy_ns < 1e7 GROUP BY end_ns / 1000000000)"),
                     BUSIEST_PER_SECOND);
}

static void any_words_are_safe(void **state) {
    struct bench *bench = *state;
    open_store(bench, 0);
    for (uint64_t key = 1; key <= 40; key++) {
        struct stream *stream = open_loop(bench, key);
        uint32_t words[500];
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
            words[i] =
                random_below(30) ? (uint32_t)random_bits() : event_word(16 + random_below(7), 0);
        const uint32_t *end = words + G_N_ELEMENTS(words);
        for (const uint32_t *at = words; at < end;)
            at = stream_feed(stream, at, end, nullptr);
        stream_close(stream, 0);
    }
    close_store(bench);
    assert_int_equal(ask(bench, "SELECT count(*) FROM loops"), 40);
    assert_int_equal(ask(bench, "SELECT count(*) FROM notices"), 0);
}

static void iteration_sums_survive_a_round_trip(void **) {
    for (int round = 0; round < 2000; round++) {
        struct iteration written = {}, read = {};
        for (int phase = 0; phase < PHASE_COUNT; phase++)
            written.phase_ns[phase] = random_below(2) * random_magnitude(64);
        written.queue_ns[random_below(QUEUE_COUNT)] = random_magnitude(64) | 1;
        uint8_t bytes[ITERATION_SUMS_MAX_BYTES];
        const size_t size = iteration_sums_encode(&written, bytes);
        assert_true(iteration_sums_decode(&read, bytes, size));
        assert_memory_equal(written.phase_ns, read.phase_ns, sizeof read.phase_ns);
        assert_memory_equal(written.queue_ns, read.queue_ns, sizeof read.queue_ns);
        assert_false(iteration_sums_decode(&read, bytes, size - 1));
    }
}

static void stall_once(struct bench *bench, struct stream *stream) {
    const uint64_t ticks = ns_to_ticks(bench->now_ns);
    stream_sync(stream, &(struct loop_state){.ticks = ticks, .busy_since_ticks = ticks});
    bench->now_ns += 2 * THRESHOLD_NS;
    add(bench, stream, EVENT_WAIT, wait_argument(WAIT_TIMER, true, 1));
    bench->now_ns += THRESHOLD_NS;
    add(bench, stream, EVENT_LEAVE, 0);
}

// The ring's writer can overtake a new collector among the events that the last one has stored.
static void a_gap_in_what_is_already_stored_repeats_no_stall(void **state) {
    struct bench *bench = *state;
    open_store(bench, 0);
    const struct stream_options options = {
        .resume = {.loop = 1, .end_ns = ORIGIN_NS + 9 * THRESHOLD_NS}};
    struct stream *stream = stream_open(bench->store, &(struct loop_info){}, &options);
    for (int i = 0; i < 3; i++) {
        stall_once(bench, stream);
        if (i < 2)
            stream_lose(stream, 0);
    }
    stall_once(bench, stream);
    stream_close(stream, bench->now_ns);
    close_store(bench);
    assert_int_equal(ask(bench, "SELECT count(*) FROM stalls"), 1);
    assert_int_equal(ask(bench, "SELECT start_ns FROM stalls"), 9 * THRESHOLD_NS);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_gap_in_what_is_already_stored_repeats_no_stall, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(tables_match_the_model, set_up, tear_down),
        cmocka_unit_test_setup_teardown(summaries_alone_stay_under_the_cap_too, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stack_that_was_dropped_is_stored_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_loop_at_full_load_keeps_its_busiest_iterations, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(any_words_are_safe, set_up, tear_down),
        cmocka_unit_test(iteration_sums_survive_a_round_trip),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
