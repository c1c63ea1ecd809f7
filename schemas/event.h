// Events, and the 32-bit words that carry them. The shim writes these words, the collector folds
// them, and a chunk stores them, so nothing is ever translated. Needs nothing but the compiler.
//
//   31     28 27        16    15     14            0
//   |  kind  |  argument  | leaves | ticks since the previous event |
//
// Prefix words stand before the event that they belong to: OPERAND and TEXT carry its data, and
// SKIP the part of a long pause that the 15 bits cannot hold.
#pragma once

#include "schemas/vocabulary.h"

#include <stddef.h>
#include <stdint.h>

// Ids are stored in traces and never reused. Ids from WORD_RARE up have no argument.
// clang-format off
#define EVENT_KINDS(X) /* symbol, id, name */                                                      \
    /* Closes the innermost span. Count: as in struct span. */                                     \
    X(LEAVE, 3, leave)                                                                             \
    /* Opens a span. Argument: callback_argument(). Operand, for a timer: its lateness in us. */   \
    X(CALLBACK, 4, callback)                                                                       \
    /* Opens a span. Argument: wait_argument(). Operand, if too large for it: timeout in ms. */    \
    X(WAIT, 5, wait)                                                                               \
    /* Opens a span. Argument: enum queue. */                                                      \
    X(DRAIN, 6, drain)                                                                             \
    /* Opens a span. Argument: enum gc_kind. */                                                    \
    X(GC, 7, gc)                                                                                   \
    /* Opens a span: uv_run inside a callback. Argument: its mode, and RUN_SAME_LOOP. */           \
    X(NESTED_RUN, 8, nested_run)                                                                   \
    /* An iteration begins. Argument: the phase that it is first seen in. */                       \
    X(ITERATION, 9, iteration)                                                                     \
    /* Argument: enum phase. Only needed where no callback or wait implies the change. */          \
    X(PHASE, 10, phase)                                                                            \
    /* The outermost uv_run begins. Argument: its mode. Operand, at times: thread CPU in us. */    \
    X(RUN, 11, run)                                                                                \
    /* It returns. Argument: 1 if the loop is still alive. Operand as for RUN. */                  \
    X(RUN_END, 12, run_end)                                                                        \
    /* A pool job is delivered. Argument: job_argument(). Operands: enum job_operand. */           \
    X(JOB, 13, job)                                                                                \
    /* Start-up is over. */                                                                        \
    X(STARTED, 16, started)                                                                        \
    /* The thread or process ends. Operand as for RUN. */                                          \
    X(END, 17, end)                                                                                \
    /* The thread turns to another loop. Operand: that loop's slot in the ring. */                 \
    X(SWITCH, 18, switch_loop)                                                                     \
    /* The whole state of the loop, for a reader that starts here. Operands: see loop_state.h. */  \
    X(SYNC, 19, sync)                                                                              \
    /* Events are missing from here to the next SYNC. Operand: how many. */                        \
    X(GAP, 20, gap)                                                                                \
    /* What keeps the loop alive. Operands: requests, then enum alive_operand per type. */         \
    X(ALIVE, 21, alive)                                                                            \
    /* A detail that only one verb asks for. Operands: its topic, then its own. May have text. */  \
    X(NOTE, 22, note)
// clang-format on

#define AS_EVENT_KIND(symbol, id, name) EVENT_##symbol = (id),
enum event_kind { EVENT_KINDS(AS_EVENT_KIND) };
enum word_kind { WORD_OPERAND = 0, WORD_TEXT = 1, WORD_SKIP = 2, WORD_RARE = 15 };

enum {
    TICK_SHIFT = 5, // A tick is 32 ns.
    DELTA_BITS = 15,
    DELTA_MAX = (1 << DELTA_BITS) - 1,
    // Closes the innermost span first. It saves a LEAVE and its time stamp where two spans touch.
    WORD_LEAVES = 1 << DELTA_BITS,
    ARGUMENT_SHIFT = 16,
    ARGUMENT_MAX = 0xfff,
    KIND_SHIFT = 28,
    PAYLOAD_MASK = (1 << KIND_SHIFT) - 1,
    OPERAND_BITS = 27,
    OPERAND_CONTINUES = 1 << OPERAND_BITS,
    TEXT_LENGTH_SHIFT = 24,
};

enum {
    EVENT_MAX_OPERANDS = 64,
    EVENT_MAX_TEXT = 1023,
    EVENT_MAX_SKIPS = 64, // 200 days; a longer pause is cut short.
    EVENT_MAX_WORDS = 3 * EVENT_MAX_OPERANDS + EVENT_MAX_TEXT / 3 + EVENT_MAX_SKIPS + 1,
};

// A site is one native function in one role. A callback with no phase of its own keeps the loop's.
enum { SITE_BITS = 9, SITE_COUNT = 1 << SITE_BITS, PHASE_KEPT = 7 };
enum { RUN_MODE_MASK = 3, RUN_SAME_LOOP = 4 };
// A poll may wait several times; its first wait is what counts the iteration.
enum { WAIT_REASON_MASK = 15, WAIT_FIRST = 16, WAIT_TIMEOUT_SHIFT = 5, WAIT_FOREVER = 127 };
enum { JOB_KIND_SHIFT = SITE_BITS };

enum job_kind { JOB_WORK, JOB_FS, JOB_GETADDRINFO, JOB_GETNAMEINFO, JOB_RANDOM, JOB_KIND_COUNT };
// In ticks before the delivery. A job that no pool thread was seen to run has only the first.
enum job_operand { JOB_QUEUED_AGO, JOB_STARTED_AGO, JOB_FINISHED_AGO, JOB_LANE, JOB_OPERANDS };
// The detail is of one such handle, plus one: a descriptor, a pid or a signal. 0 is none.
enum alive_operand { ALIVE_TYPE, ALIVE_COUNT, ALIVE_DETAIL, ALIVE_OPERANDS };

static inline uint32_t callback_argument(uint32_t site, uint32_t phase) {
    return phase << SITE_BITS | site;
}

// `detail` is the uv_fs_type of a file job, and the site of its function for uv_queue_work.
static inline uint32_t job_argument(enum job_kind kind, uint32_t detail) {
    return (uint32_t)kind << JOB_KIND_SHIFT | (detail & (SITE_COUNT - 1));
}

static inline uint32_t wait_argument(enum wait_reason reason, bool first, int32_t timeout_ms) {
    const uint32_t timeout =
        (uint32_t)timeout_ms < WAIT_FOREVER ? (uint32_t)timeout_ms : WAIT_FOREVER;
    return timeout << WAIT_TIMEOUT_SHIFT | (first ? WAIT_FIRST : 0) | reason;
}

struct event {
    enum event_kind kind;
    uint32_t argument;
    bool leaves;
    uint32_t operand_count;
    uint32_t text_length;
    const uint64_t *operands;
    const char *text;
};

static inline uint32_t event_word(enum event_kind kind, uint32_t argument) {
    return (uint32_t)kind < WORD_RARE
               ? (uint32_t)kind << KIND_SHIFT | argument << ARGUMENT_SHIFT
               : (uint32_t)WORD_RARE << KIND_SHIFT | (uint32_t)kind << ARGUMENT_SHIFT;
}

// Writes at most EVENT_MAX_WORDS, cutting operands and text to their limits. Returns the end.
static inline uint32_t *event_encode(uint32_t *out, const struct event *event,
                                     uint64_t delta_ticks) {
    uint64_t skipped = delta_ticks >> DELTA_BITS;
    for (int i = 0; skipped && i < EVENT_MAX_SKIPS; i++) {
        const uint32_t step = skipped < PAYLOAD_MASK ? (uint32_t)skipped : PAYLOAD_MASK;
        *out++ = (uint32_t)WORD_SKIP << KIND_SHIFT | step;
        skipped -= step;
    }
    for (uint32_t i = 0; i < event->operand_count && i < EVENT_MAX_OPERANDS; i++) {
        uint64_t rest = event->operands[i];
        for (; rest >= OPERAND_CONTINUES; rest >>= OPERAND_BITS)
            *out++ = OPERAND_CONTINUES | (uint32_t)(rest % OPERAND_CONTINUES);
        *out++ = (uint32_t)rest;
    }
    const uint32_t length =
        event->text_length < EVENT_MAX_TEXT ? event->text_length : EVENT_MAX_TEXT;
    for (uint32_t at = 0; at < length;) {
        uint32_t bytes = 0, count = 0;
        for (; count < 3 && at < length; count++)
            bytes |= (uint32_t)(uint8_t)event->text[at++] << 8 * count;
        *out++ = (uint32_t)WORD_TEXT << KIND_SHIFT | count << TEXT_LENGTH_SHIFT | bytes;
    }
    *out++ = event_word(event->kind, event->argument & ARGUMENT_MAX) |
             (event->leaves ? WORD_LEAVES : 0) | (uint32_t)(delta_ticks & DELTA_MAX);
    return out;
}

// Where a decoded event's operands and text live, until the next event is decoded.
struct event_payload {
    uint64_t operands[EVENT_MAX_OPERANDS];
    char text[EVENT_MAX_TEXT + 1];
};

static inline const uint32_t *event_decode_prefixes(const uint32_t *at, const uint32_t *end,
                                                    struct event *event,
                                                    struct event_payload *payload,
                                                    uint64_t *delta_ticks) {
    uint64_t operand = 0;
    for (uint32_t shift = 0; at < end && *at >> KIND_SHIFT <= WORD_SKIP; at++) {
        const uint32_t kind = *at >> KIND_SHIFT, bits = *at & PAYLOAD_MASK;
        if (kind == WORD_SKIP) {
            *delta_ticks += (uint64_t)bits << DELTA_BITS;
        } else if (kind == WORD_TEXT) {
            for (uint32_t i = 0; i < (bits >> TEXT_LENGTH_SHIFT & 3); i++) {
                if (event->text_length < EVENT_MAX_TEXT)
                    payload->text[event->text_length++] = (char)(bits >> 8 * i);
            }
        } else {
            operand |= (uint64_t)(bits % OPERAND_CONTINUES) << (shift & 63);
            shift += OPERAND_BITS;
            if (bits & OPERAND_CONTINUES)
                continue;
            if (event->operand_count < EVENT_MAX_OPERANDS)
                payload->operands[event->operand_count++] = operand;
            operand = shift = 0;
        }
    }
    payload->text[event->text_length] = '\0';
    return at;
}

// Decodes the event at `at`, which is before `end`; any words at all are safe to decode. Returns
// the next event's place, or NULL if the words stop in the middle of this one.
[[gnu::always_inline]] static inline const uint32_t *
event_decode(const uint32_t *at, const uint32_t *end, struct event *event,
             struct event_payload *payload, uint64_t *delta_ticks) {
    *event = (struct event){.operands = payload->operands, .text = payload->text};
    *delta_ticks = 0;
    if (__builtin_expect(*at >> KIND_SHIFT <= WORD_SKIP, 0)) {
        at = event_decode_prefixes(at, end, event, payload, delta_ticks);
        if (at == end)
            return nullptr;
    }
    const uint32_t word = *at, kind = word >> KIND_SHIFT;
    const uint32_t argument = word >> ARGUMENT_SHIFT & ARGUMENT_MAX;
    event->kind = (enum event_kind)(kind == WORD_RARE ? argument : kind);
    event->argument = kind == WORD_RARE ? 0 : argument;
    event->leaves = word & WORD_LEAVES;
    *delta_ticks += word & DELTA_MAX;
    return at + 1;
}

// A LEAVE's count is its argument, unless it was too large for that.
static inline uint64_t event_count(const struct event *event) {
    return event->operand_count ? event->operands[0] : event->argument;
}
