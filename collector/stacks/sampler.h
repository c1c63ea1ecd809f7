// Samples the stacks of busy loops, and says what caused a stall and whose code it was.
//
// The sampler has threads of its own. Its owner says when a loop has been busy for long, which is
// before the threshold, then finds the stalls and asks about them.
// Call everything here from one thread. Only sampler_close() waits. Times are CLOCK_MONOTONIC.
#pragma once

#include "collector/store.h"
#include "schemas/ring.h"

#include <sys/types.h>

struct stall_question {
    int64_t stall, loop;       // Rows of `stalls` and `loops`.
    uint64_t start_ns, end_ns; // The end is now, if the stall goes on.
    uint64_t gc_ns;            // Pauses so far, with the one in progress.
    bool last;                 // The stall is over, or the trace is: its samples get stored too.
};

struct sampler_options {
    struct store *store;      // Gets the rows of diagnosis.sql. It must outlive the sampler.
    const char *rings_folder; // Traced programs learn from a file there that the sampler listens.
    bool profile;             // Sample all busy time.
    uint32_t features_off; // A bit for each enum feature. Without stacks, causes are still found.
    // Called on another thread once an answer has been submitted to the store, so that any job
    // submitted from then on finds it in `stall_details`. May be NULL.
    void (*on_answer)(void *context, const struct stall_question *question);
    void *context;
};

// Open it before the traced command starts.
struct sampler *sampler_open(const struct sampler_options *options, struct error *err);
// Accepts NULL. Ends the watches that remain, once every question has its answer.
void sampler_close(struct sampler *sampler);

// For a rings folder that was removed and made anew.
int sampler_announce_again(struct sampler *sampler, struct error *err);

// `ring` must stay mapped, writable and in place until sampler_unwatch(). `pid` is the process as
// our /proc names it, or 0 if it is not to be found there. `loop` is a row of `loops`: the first,
// if the thread runs several.
struct watch *sampler_watch(struct sampler *sampler, struct ring_header *ring, pid_t pid,
                            int64_t loop);
// Accepts NULL. Questions already asked are still answered.
void sampler_unwatch(struct sampler *sampler, struct watch *watch);

// The loop has been busy for sampling_lead_ns(). It is sampled from now until it is quiet again.
void sampler_nudge(struct sampler *sampler, struct watch *watch);

// Ask when a stall passes the threshold, about once a second while it lasts, and within a few
// seconds of its end. Each question gets one answer, in order: mostly within a millisecond or two,
// but later when debug information or a source map must be loaded first, and up to a second later
// for a stall that goes on and has no stack yet.
void sampler_ask(struct sampler *sampler, struct watch *watch,
                 const struct stall_question *question);
