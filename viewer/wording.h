// How stalls, loops and spans are put in words, the same on every screen. Each `char *` is for
// g_free, and holds text from the trace unescaped: draw it on a canvas.
#pragma once

#include "viewer/stalls.h"

const char *queue_label(enum queue queue); // "nextTick"
char *loop_label(const struct loop *loop); // "node server.js", "worker 4243 of node server.js"
char *site_label(const struct site *site); // "read callback OnUvRead"
char *span_label(struct trace *trace, int64_t loop, const struct span *span); // "microtask drain"
char *
span_remark(const struct span *span); // "3 jobs", "ran 2 ms late", "timeout 5 ms: ..."; or NULL
char *job_label(struct trace *trace, int64_t loop, enum job_kind kind,
                uint32_t detail); // "fs read"
const char *span_type_name(uint32_t type);
const char *metric_label(enum metric metric); // "timer lateness"
const char *job_kind_label(uint32_t kind);    // As in the table pool_totals.

const char *frame_label(const struct source_frame *frame); // Its function, or "(anonymous)".
// "auth.js:42", or "express/lib/router.js:7" in a dependency; NULL if the file is not known.
char *frame_place(const struct source_frame *frame);

char *place_label(enum phase phase, enum queue queue); // "poll > microtask"
// Its function, or else its longest callback; NULL if it has neither.
char *stall_culprit_label(struct trace *trace, const struct stall *stall);

// "hashPassword (auth.js:42)", just the place if it has no name, or else the phase and queue.
char *stall_blame(const struct stall *stall);

enum starver { STARVED_BY_NOTHING, STARVED_BY_QUEUE, STARVED_BY_CALLBACKS };
enum starver stall_starver(const struct stall *stall);

// "poll > microtask > hashPassword"; with no culprit, the longest callback stands last.
char *stall_headline(struct trace *trace, const struct stall *stall);
// The rest are NULL where there is nothing to say.
char *stall_cause_text(const struct stall *stall); // "on CPU in pbkdf2Sync"
// "the nextTick queue ran 2.1 million jobs without returning to the loop"
char *stall_starvation(const struct stall *stall);
const char *stall_advice(struct trace *trace, const struct stall *stall); // One sentence.
