// The store's connection to its trace: the schema, statements, transactions and the size cap.
// After writer_open, only the store's thread uses it.
#pragma once

#include "collector/store.h"

// What the store needs to know of the trace that it adds to.
struct trace_basis {
    int64_t origin_ns; // The source's clock at time 0. Negative for a trace from an earlier boot.
    uint64_t stored_origin_ns; // The same moment on the clock of the boot that began the trace.
    int64_t last_ids[TABLE_COUNT];
};

struct trace_writer *writer_open(const struct store_options *options, struct trace_basis *basis,
                                 struct error *err);
// Moves a new trace to its name, where it can be read while it grows. Does so only once.
int writer_publish(struct trace_writer *writer, struct error *err);
// Makes the trace one file, under its name.
int writer_finish(struct trace_writer *writer, struct error *err);
void writer_close(struct trace_writer *writer); // Accepts NULL.

// The most that one transaction should add.
size_t writer_batch_bytes(const struct trace_writer *writer);
// Whether the trace would have to drop something to take this much more.
bool writer_is_full(struct trace_writer *writer, size_t bytes);
// Whether what is left of the disk should be kept for summaries.
bool writer_disk_is_low(const struct trace_writer *writer);

// The id of a shared row may be remembered within one epoch. A rollback begins the next, and so
// must whoever deletes such rows.
uint64_t writer_epoch(const struct trace_writer *writer);
void writer_next_epoch(struct trace_writer *writer);

int writer_begin(struct trace_writer *writer);
// Begins a transaction that ignores the cap, and so must be rolled back.
int writer_begin_rehearsal(struct trace_writer *writer);
// Commits if `rc` is SQLITE_OK, and otherwise rolls back. Returns how that went.
int writer_end(struct trace_writer *writer, int rc);
// Empties the log into the trace if it has grown long, or if `pressed` for room.
void writer_tidy(struct trace_writer *writer, bool pressed);
// Words a result that is not SQLITE_OK. Returns -1.
int writer_explain(const struct trace_writer *writer, int rc, struct error *err);
