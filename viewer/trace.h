// A trace file, opened read-only and distrusted. Times are nanoseconds from the trace's start.
//
// Reads do not fail one by one: the first failure is kept, later reads find nothing, and
// trace_check() tells of it. Strings belong to the trace until it is closed. They are NULL where
// unknown, and hold whatever bytes the file does, so escape them before showing them.
#pragma once

#include "common/error.h"
#include "schemas/fold.h"
#include "schemas/histogram.h"

#include <glib.h>
#include <sqlite3.h>

struct trace_info {
    const char *path, *source;
    uint64_t start_unix_ns, origin_ns, end_ns, stall_threshold_ns;
    uint64_t dropped_chunks, lost_events;
    bool profiled, complete;
};

struct loop {
    int64_t id, process, pid, parent_pid, tid;
    const char *program, *script, *runtime, *libuv;
    enum role role;
    enum phase_order order;
    bool queues_traced, ended;
    uint64_t start_ns, end_ns, iterations, nested_runs, busy_ns, waiting_ns;
    uint64_t lost_events, jobs_in_flight;
};

struct trace;
struct trace *trace_open(const char *path, struct error *err);
// All reads see the file as it is now. For a moment's work only: a writer's log grows meanwhile.
struct trace *trace_open_snapshot(const char *path, struct error *err);
void trace_close(struct trace *trace); // Accepts NULL.

// Reads the info and the loops again, for a file that is growing or has been replaced, and forgets
// an earlier failure. Pointers to loops and sites end here.
int trace_refresh(struct trace *trace, struct error *err);
bool trace_changed(struct trace *trace); // Since it was opened or refreshed; costs little.
int trace_check(const struct trace *trace, struct error *err); // -1 if any read has failed.
void trace_damaged(struct trace *trace, const char *what);     // Fails later reads.

const struct trace_info *trace_info(const struct trace *trace);
// By process, each one's main loop first.
const struct loop *trace_loops(const struct trace *trace, size_t *count);
const struct loop *trace_loop(const struct trace *trace, int64_t id); // NULL if there is none.

// A native function that libuv calls. What is not known of it is NULL or 0.
struct site {
    const char *kind, *function, *module;
    uint64_t module_offset, calls, busy_ns, max_ns;
};
const struct site *trace_site(struct trace *trace, int64_t loop, uint32_t site); // Never NULL.

// Queries of one's own, with whole numbers bound to ?1, ?2 and so on:
//
//     TRACE_ROWS (row, trace, "SELECT type, count FROM handles WHERE loop = ?1", loop->id)
//         use(row_text(&row, 0), row_count(&row, 1));
//
// It is safe to nest them and to leave early. A writer's log grows while one is open, so do not
// wait inside. Statements are cached by their text, and the file's views are switched off.
struct row {
    struct trace *trace;
    sqlite3_stmt *statement;
    bool counted;
};

#define TRACE_ROWS(row, trace, sql, ...)                                                           \
    for (struct row row [[gnu::cleanup(row_finish)]] =                                             \
             trace_query(trace, sql, (const int64_t[8]){0, ##__VA_ARGS__} + 1);                    \
         row_next(&row);)

struct row trace_query(struct trace *trace, const char *sql, const int64_t *parameters);
void row_bind_text(struct row *row, int parameter, const char *text); // Before the first step.
bool row_next(struct row *row);
void row_finish(struct row *row);

bool row_known(const struct row *row, int column);
int64_t row_int(const struct row *row, int column);
uint64_t row_count(const struct row *row, int column); // A count or a time: never below 0.
const char *row_text(const struct row *row, int column);
// The id that a column names, as in schemas/names.h, or `otherwise`.
int row_id(const struct row *row, int column, const char *(*name_of)(uint32_t), uint32_t count,
           int otherwise);

sqlite3 *trace_database(const struct trace *trace);
// Renews the limit on work, and keeps the failure, for a statement run directly on the database.
void trace_begin_read(struct trace *trace);
void trace_read_failed(struct trace *trace);
