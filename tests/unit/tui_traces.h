// Made-up traces for the viewer's tests, written through the collector's own pipeline.
#pragma once

#include "collector/stream.h"
#include "common/units.h"
#include "tests/unit/random.h"

#include <glib.h>

constexpr uint64_t US = NS_PER_US;
constexpr uint64_t MS = NS_PER_MS;
constexpr uint64_t ORIGIN_NS = 1000 * NS_PER_S;
constexpr uint64_t START_UNIX_NS = 1800000000 * NS_PER_S;

enum { ON_READ = 1, ON_TIMER, ON_CHECK, ON_HASH };

// One loop's events are written in order, and each step says how long it takes.
struct actor {
    struct stream *stream;
    uint64_t now_ns, polls;
};

static inline struct store *open_store(const char *path) {
    struct error err;
    const struct store_options options = {path, "record", ORIGIN_NS, START_UNIX_NS, 50 * MS};
    struct store *store = store_open(&options, &err);
    assert_non_null(store);
    return store;
}

static inline void close_store(struct store *store) {
    struct error err;
    assert_int_equal(store_close(store, &err), 0);
}

static inline void run_sql(const char *path, const char *sql) {
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    if (sqlite3_exec(database, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
        fail_msg("%s", sqlite3_errmsg(database));
    sqlite3_close(database);
}

static inline void emit_with(struct actor *actor, enum event_kind kind, uint32_t argument,
                             const uint64_t *operands, uint32_t count) {
    const struct event event = {kind, argument, .operand_count = count, .operands = operands};
    stream_add(actor->stream, &event, actor->now_ns);
}

static inline void emit(struct actor *actor, enum event_kind kind, uint32_t argument, uint64_t ns) {
    emit_with(actor, kind, argument, nullptr, 0);
    actor->now_ns += ns;
}

static inline void leave(struct actor *actor, uint64_t count) {
    emit_with(actor, EVENT_LEAVE, 0, &count, 1);
}

static inline void span(struct actor *actor, enum event_kind kind, uint32_t argument, uint64_t ns,
                        uint64_t count) {
    emit(actor, kind, argument, ns);
    leave(actor, count);
}

static inline void callback(struct actor *actor, uint32_t site, enum phase phase, uint64_t ns) {
    span(actor, EVENT_CALLBACK, callback_argument(site, phase), ns, 0);
}

static inline void turn_and_wait(struct actor *actor, uint64_t wait_ns) {
    actor->polls++;
    emit(actor, EVENT_ITERATION, PHASE_POLL, 0);
    span(actor, EVENT_WAIT, wait_argument(WAIT_TIMER, true, 100), wait_ns, 1);
}

static inline void sync_actor(struct actor *actor, bool starting) {
    const uint64_t ticks = actor->now_ns >> TICK_SHIFT;
    const struct loop_state state = {.ticks = ticks,
                                     .busy_since_ticks = starting ? ticks : 0,
                                     .polls = actor->polls,
                                     .iteration = actor->polls,
                                     .iteration_start_ticks = ticks,
                                     .phase_start_ticks = ticks,
                                     .phase = starting       ? PHASE_STARTUP
                                              : actor->polls ? PHASE_CHECK
                                                             : PHASE_OUTSIDE,
                                     .starting = starting};
    stream_sync(actor->stream, &state);
}

static inline struct actor start_node(struct store *store, const char *script, int32_t pid,
                                      enum role role) {
    const struct loop_info info = {{(uint64_t)pid, pid, 1, "/usr/bin/node", script, "node 22.3.0"},
                                   pid + (int32_t)role,
                                   role,
                                   "1.48.0",
                                   ORDER_TIMERS_LAST,
                                   true};
    struct actor actor = {stream_open(store, &info, nullptr), ORIGIN_NS};
    stream_describe_site(actor.stream, ON_READ, &(struct site_info){CALLBACK_READ, "OnRead"});
    stream_describe_site(actor.stream, ON_TIMER, &(struct site_info){CALLBACK_TIMER, "RunTimers"});
    stream_describe_site(actor.stream, ON_CHECK, &(struct site_info){CALLBACK_CHECK, "Immediates"});
    stream_describe_site(actor.stream, ON_HASH, &(struct site_info){CALLBACK_POOL_WORK, "hash"});
    sync_actor(&actor, true);
    actor.now_ns += 32 * MS;
    emit(&actor, EVENT_STARTED, 0, 0);
    emit(&actor, EVENT_RUN, 0, 0);
    return actor;
}

static inline void end_node(struct actor *actor) {
    emit(actor, EVENT_RUN_END, 0, 0);
    emit(actor, EVENT_END, 0, 0);
    stream_close(actor->stream, 0);
}

static inline void serve(struct actor *actor, int iterations) {
    for (int i = 0; i < iterations; i++) {
        turn_and_wait(actor, (4 + (uint64_t)i / 40 % 5) * MS);
        emit(actor, EVENT_CALLBACK, callback_argument(ON_READ, PHASE_POLL),
             (1 + (uint64_t)i % 7) * 320 * US);
        span(actor, EVENT_DRAIN, QUEUE_NEXTTICK, 32 * US, 2);
        leave(actor, 0);
        callback(actor, ON_CHECK, PHASE_CHECK, 64 * US);
    }
}

static inline void hash_password(struct actor *actor, uint64_t ns) {
    turn_and_wait(actor, 8 * MS);
    emit(actor, EVENT_CALLBACK, callback_argument(ON_READ, PHASE_POLL), 3 * MS);
    span(actor, EVENT_DRAIN, QUEUE_NEXTTICK, 32 * US, 4);
    emit(actor, EVENT_DRAIN, QUEUE_MICROTASK, ns);
    span(actor, EVENT_GC, GC_MAJOR, 20 * MS, 0);
    leave(actor, 3);
    leave(actor, 0);
    callback(actor, ON_CHECK, PHASE_CHECK, 13 * MS);
}

static inline void run_late_timer(struct actor *actor, uint64_t ns) {
    turn_and_wait(actor, 100 * MS);
    emit_with(actor, EVENT_CALLBACK, callback_argument(ON_TIMER, PHASE_TIMERS), &(uint64_t){2500},
              1);
    actor->now_ns += ns;
    leave(actor, 0);
}

// Four hashes fill the pool for 800 ms, and three reads wait behind them.
static inline void crowd_the_pool(struct actor *actor) {
    turn_and_wait(actor, 100 * MS);
    for (uint64_t i = 0; i < 7; i++) {
        const uint64_t queued = (900 - 20 * i) * MS >> TICK_SHIFT, freed = 100 * MS >> TICK_SHIFT;
        const uint64_t operands[] = {queued, i < 4 ? queued : freed, i < 4 ? freed : freed - 1000,
                                     i % 4};
        emit_with(actor, EVENT_JOB,
                  i < 4 ? job_argument(JOB_WORK, ON_HASH) : job_argument(JOB_FS, 3), operands,
                  JOB_OPERANDS);
    }
}

static const char shop_diagnoses[] =
    "INSERT INTO frames VALUES (1, 'processTicks', 'node:internal/process/task_queues', 95, 'js', "
    "'runtime'),"
    " (2, 'login', '/srv/routes.js', 18, 'js', 'application'),"
    " (3, 'hashPassword', '/srv/auth.js', 42, 'js', 'application'),"
    " (4, 'pbkdf2Sync', 'node:internal/crypto/pbkdf2', 62, 'js', 'runtime'),"
    " (5, 'audit', '/srv/log.js', 7, 'js', 'application'),"
    " (6, 'loadConfig', '/srv/config.js', 17, 'js', 'application');"
    "INSERT INTO stacks VALUES (1, NULL, 1), (2, 1, 2), (3, 2, 3), (4, 3, 4), (5, 2, 5), (6, NULL, "
    "6);"
    "INSERT INTO diagnoses (stall, cause, culprit, share, native_call, stack, request, samples)"
    " SELECT id, 'cpu', 3, 0.8, 'pbkdf2Sync', 4, 'POST /login', 2 FROM stalls WHERE phase = 'poll';"
    "INSERT INTO diagnoses (stall, cause, wait_call, culprit, share, native_call, stack, samples)"
    " SELECT id, 'wait', 'read(2)', 6, 1, 'readFileSync', 6, 1 FROM stalls WHERE phase = 'timers';"
    "INSERT INTO samples SELECT NULL, loop, start_ns + column1, duration_ns * column2 / 10, phase, "
    "queue, 'cpu', column3"
    " FROM stalls, (VALUES (1000, 8, 4), (2000, 2, 5)) WHERE phase = 'poll';"
    "INSERT INTO samples SELECT NULL, loop, start_ns + 1000, duration_ns, phase, queue, 'wait', 6 "
    "FROM stalls WHERE phase = 'timers';"
    "INSERT INTO source_lines VALUES ('/srv/auth.js', 41, 'function hashPassword(password, salt) "
    "{'),"
    " ('/srv/auth.js', 42, char(9) || 'return pbkdf2Sync(password, salt, ROUNDS);' || char(13)), "
    "('/srv/auth.js', 43, '}');"
    "INSERT INTO handles VALUES (1, 'tcp', 3, 21, 9000000000), (1, 'timer', 1, NULL, 9000000000);"
    "INSERT INTO degraded VALUES (2, 'requests', 'llhttp was not found');";

// A server with three stalls and a busy pool, and its quiet worker.
static inline void write_shop(const char *path) {
    struct store *store = open_store(path);
    struct actor server = start_node(store, "/srv/server.js", 4242, ROLE_MAIN);
    serve(&server, 300);
    hash_password(&server, 120 * MS);
    serve(&server, 400);
    run_late_timer(&server, 12 * MS);
    hash_password(&server, 376 * MS);
    serve(&server, 2);
    run_late_timer(&server, 214 * MS);
    serve(&server, 200);
    crowd_the_pool(&server);
    serve(&server, 300);
    end_node(&server);
    struct actor worker = start_node(store, "/srv/server.js", 4242, ROLE_WORKER);
    serve(&worker, 12);
    end_node(&worker);
    close_store(store);
    run_sql(path, shop_diagnoses);
}

// Events are lost, an iteration has 200,000 callbacks, and the process dies in a stall.
static inline void write_trouble(const char *path) {
    struct store *store = open_store(path);
    struct actor actor = start_node(store, "/srv/batch.js", 77, ROLE_MAIN);
    serve(&actor, 100);
    stream_lose(actor.stream, 5000);
    actor.now_ns += 400 * MS;
    actor.polls += 60;
    sync_actor(&actor, false);
    serve(&actor, 100);
    turn_and_wait(&actor, MS);
    for (int i = 0; i < 200000; i++)
        callback(&actor, ON_CHECK, PHASE_CHECK, i == 150000 ? 64 * US : 3200);
    serve(&actor, 30000);
    run_late_timer(&actor, 11 * MS);
    turn_and_wait(&actor, MS);
    emit(&actor, EVENT_CALLBACK, callback_argument(ON_READ, PHASE_POLL), 500 * MS);
    stream_close(actor.stream, actor.now_ns);
    close_store(store);
}

static inline void write_browser(const char *path) {
    struct store *store = open_store(path);
    const struct loop_info info = {{9, 9, 0, "Renderer"}, 9,   ROLE_MAIN, nullptr,
                                   ORDER_BROWSER,         true};
    struct actor actor = {stream_open(store, &info, nullptr), ORIGIN_NS};
    stream_describe_site(actor.stream, 1, &(struct site_info){CALLBACK_BROWSER, "click"});
    sync_actor(&actor, false);
    emit(&actor, EVENT_RUN, 0, 0);
    for (uint64_t i = 0; i < 5; i++) {
        turn_and_wait(&actor, 10 * MS);
        emit(&actor, EVENT_PHASE, PHASE_TASK, 0);
        callback(&actor, 1, (enum phase)PHASE_KEPT, i == 2 ? 60 * MS : 4 * MS);
        for (enum phase phase = PHASE_STYLE; phase <= PHASE_PAINT; phase++)
            emit(&actor, EVENT_PHASE, phase, (2 + 2 * i) * MS);
    }
    end_node(&actor);
    close_store(store);
}
