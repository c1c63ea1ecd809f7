// The one writer of a trace file. It has a thread of its own, so that compression, SQL and the
// disk delay nobody else. Any thread may make a job and submit it; jobs are stored in that order.
#pragma once

#include "common/error.h"

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

struct store_options {
    const char *path;
    const char *source;     // For trace.source.
    uint64_t origin_ns;     // The source's clock at the trace's time 0.
    uint64_t start_unix_ns; // The wall clock at that moment.
    uint64_t stall_threshold_ns;
    uint64_t max_bytes; // 0 for no cap but the disk.
    bool profiled;
    bool continues; // Adds to a trace that is there. Otherwise that one is kept as PATH.old.
    bool live;      // The source cannot wait: a store that falls behind drops detail.
};

struct store;
struct store *store_open(const struct store_options *options, struct error *err);
// Stores what is queued, marks the trace complete and frees the store. Accepts NULL.
int store_close(struct store *store, struct error *err);
// Frees the store, and leaves PATH as it was unless a live trace already has a loop. Accepts NULL.
void store_abandon(struct store *store);
// Whether the last try to write failed, and if so why.
bool store_is_failing(struct store *store, struct error *err);

bool store_is_live(const struct store *store);
uint64_t store_threshold_ns(const struct store *store);
// A time on the source's clock, as the tables hold it.
int64_t store_time_ns(const struct store *store, uint64_t source_ns);

// What to add to a time on the source's clock to put it on the clock of trace.origin_ns.
uint64_t store_clock_shift_ns(const struct store *store);

// The most words that a chunk should have, which is fewer under a small cap.
size_t store_chunk_words(const struct store *store);
// Shared by the store's streams, which all belong to one thread.
struct chunk_codec *store_codec(struct store *store);

// An id that the table has never held, so that a row can be referred to before it is stored.
enum store_table { TABLE_LOOPS, TABLE_STALLS, TABLE_COUNT };
int64_t store_next_id(struct store *store, enum store_table table);

struct sql_value {
    int type; // SQLITE_INTEGER and so on.
    union {
        int64_t integer;
        double real;
        const void *bytes;
    };
    size_t size; // Of a blob.
};

#define SQL_NULL ((struct sql_value){.type = SQLITE_NULL})
#define SQL_INT(value) ((struct sql_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_INT_IF(known, value) ((known) ? SQL_INT(value) : SQL_NULL)
#define SQL_REAL(value) ((struct sql_value){.type = SQLITE_FLOAT, .real = (value)})
// NULL and "" are both stored as NULL. Broken UTF-8 is repaired, and a long text is cut.
#define SQL_TEXT(text) ((struct sql_value){.type = SQLITE_TEXT, .bytes = (text)})
#define SQL_BLOB(data, length)                                                                     \
    ((struct sql_value){.type = SQLITE_BLOB, .bytes = (data), .size = (length)})
#define SQL_VALUES(...)                                                                            \
    (const struct sql_value[]){__VA_ARGS__},                                                       \
        sizeof((const struct sql_value[]){__VA_ARGS__}) / sizeof(struct sql_value)

enum job_class {
    JOB_DETAIL,  // Dropped if the store falls behind or cannot write.
    JOB_SUMMARY, // Committed within a second or so. Kept for another try if that fails.
    JOB_URGENT,  // A summary that is committed at once.
};

// A job is a list of steps that are committed together.
struct store_job;
struct store_job *store_job_new(enum job_class class);
void store_submit(struct store *store, struct store_job *job); // Takes the job; may be empty.

// A step that runs one statement. `sql` must last as long as the store; the values are copied.
//     JOB_SQL(job, "INSERT INTO notices VALUES (?)", SQL_TEXT(text));
#define JOB_SQL(job, sql, ...) store_job_sql(job, sql, SQL_VALUES(__VA_ARGS__))
void store_job_sql(struct store_job *job, const char *sql, const struct sql_value *values,
                   size_t count);

// A step that runs code on the store's thread, which it should not hold for long.
struct trace_writer;
struct store_call {
    // Inside the transaction; returns an SQLite result. It runs again after a failed commit.
    int (*run)(struct trace_writer *writer, void *data);
    // Once, after the first try to commit, whether or not that worked. May be NULL.
    void (*tried)(void *data);
    void (*release)(void *data); // May be NULL.
};
void store_job_call(struct store_job *job, const struct store_call *call, void *data,
                    size_t data_bytes);

// For such code. `result`, unless NULL, gets the first column of the first row, or 0 with no row.
#define WRITER_SQL(writer, result, sql, ...)                                                       \
    writer_sql(writer, result, sql, SQL_VALUES(__VA_ARGS__))
int writer_sql(struct trace_writer *writer, int64_t *result, const char *sql,
               const struct sql_value *values, size_t count);
sqlite3 *writer_database(struct trace_writer *writer);

// Adds a sentence to the table `notices`.
[[gnu::format(printf, 2, 3)]] void store_notice(struct store *store, const char *format, ...);
