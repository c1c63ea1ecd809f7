// Samples the stacks of busy loops, and says what caused a stall and whose code it was.
//
// The sampler has threads of its own. It sees from ring->state when a loop has been busy for long,
// and starts before the threshold, unasked. Its owner finds the stalls, and asks about them.
// Call everything here from one thread. Only sampler_flush() waits. Times are CLOCK_MONOTONIC.
#pragma once

#include "common/error.h"
#include "schemas/ring.h"

#include <sqlite3.h>
#include <sys/types.h>

struct sampler_options {
    const char *rings_folder; // Traced programs learn from a file there that the sampler listens.
    uint64_t threshold_ns;
    bool profile;          // Sample all busy time.
    uint32_t features_off; // A bit for each enum feature. Without stacks, causes are still found.
    // Called on another thread when sampler_store() has an answer to write. May be NULL.
    void (*on_answer)(void *context);
    void *context;
};

// Open it before the traced command starts.
struct sampler *sampler_open(const struct sampler_options *options, struct error *err);
void sampler_close(struct sampler *sampler); // Accepts NULL. Ends the watches that remain.

// `ring` must stay mapped, writable and in place until sampler_unwatch(). `pid` is the process as
// our /proc names it, or 0 if it is not to be found there. `loop` is a row of `loops`: the first,
// if the thread runs several.
struct watch *sampler_watch(struct sampler *sampler, struct ring_header *ring, pid_t pid,
                            int64_t loop);
// Accepts NULL. Questions already asked are still answered.
void sampler_unwatch(struct sampler *sampler, struct watch *watch);

struct stall_question {
    int64_t stall, loop;       // Rows of `stalls` and `loops`.
    uint64_t start_ns, end_ns; // The end is now, if the stall goes on.
    uint64_t gc_ns;            // Pauses so far, with the one in progress.
    bool last;                 // The stall is over, or the trace is: its samples get stored too.
};

// Ask when a stall passes the threshold, about once a second while it lasts, and within a few
// seconds of its end. Each question gets one answer, in order: mostly within a millisecond or two,
// but later when debug information or a source map must be loaded first.
void sampler_ask(struct sampler *sampler, struct watch *watch,
                 const struct stall_question *question);

// Waits until every question has its answer, and every sample taken is ready to be stored.
void sampler_flush(struct sampler *sampler);

typedef void (*answer_stored)(void *context, const struct stall_question *question);

// Writes what is ready to the tables of diagnosis.sql, inside the caller's transaction, and calls
// `stored` (if not NULL) after each answer, when `stall_details` shows it. Call it on on_answer,
// and before each commit. It remembers no row, so the caller may delete any, or roll back.
int sampler_store(struct sampler *sampler, sqlite3 *db, uint64_t origin_ns, answer_stored stored,
                  void *context, struct error *err);
