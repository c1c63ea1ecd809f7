// Turns the lists of schemas/tracepoints.h into LTTng's macros.
#pragma once

#include "schemas/ring.h"
#include "schemas/tracepoints.h"

struct stamp {
    uint32_t thread, sequence;
    uint64_t time_ns, tag;
};

// Enough to tell whether a file of that name, where the trace is imported, is the same one.
struct file_mark {
    uint64_t bytes, mtime;
};

struct site_description {
    uint32_t number;
    const char *module;
    struct file_mark file;
};

static inline enum event_kind closing_span_kind(const struct loop_state *state,
                                                const struct event *event) {
    const uint32_t index = state->depth - 1 - event->leaves;
    return index < STATE_MAX_DEPTH ? open_span_kind(&state->open[index]) : EVENT_LEAVE;
}

static inline int64_t operand_or_none(const struct event *event, uint32_t index) {
    return index < event->operand_count ? (int64_t)event->operands[index] : -1;
}

static inline int64_t wait_timeout_ms(const struct event *event) {
    const uint32_t timeout_ms = event->argument >> WAIT_TIMEOUT_SHIFT;
    return timeout_ms == WAIT_FOREVER ? operand_or_none(event, 0) : timeout_ms;
}

// clang-format off
#define WORD(text) lttng_ust_field_enum_auto(text)
#define AS_WORD(symbol, text) WORD(text)
#define AS_KIND_WORD(symbol, id, name) lttng_ust_field_enum_value(#name, id)
#define WORDS(type, ...) LTTNG_UST_TRACEPOINT_ENUM(uvtrace, type, LTTNG_UST_TP_ENUM_VALUES(__VA_ARGS__))

#define NUMBER(type, name, value) lttng_ust_field_integer(type, name, (type)(value))
#define HEX(type, name, value) lttng_ust_field_integer_hex(type, name, value)
#define NAMED(name, words, value) lttng_ust_field_enum(uvtrace, words, uint8_t, name, (uint8_t)(value))

#define TRACEPOINT(name, type, subject, ...) \
    LTTNG_UST_TRACEPOINT_EVENT(uvtrace, name, \
        LTTNG_UST_TP_ARGS(const struct stamp *, stamp, const struct ring_header *, ring, type, subject), \
        LTTNG_UST_TP_FIELDS( \
            NUMBER(int32_t, tid, ring->identity.tid) \
            HEX(uint32_t, thread, stamp->thread) \
            NUMBER(uint32_t, sequence, stamp->sequence) \
            NUMBER(uint64_t, time_ns, stamp->time_ns) \
            __VA_ARGS__))

#define ARGUMENT_BITS(shift, width) (event->argument >> (shift) & ((1 << (width)) - 1))
#define FIELD_LEAVES(...) NUMBER(uint8_t, leaves, event->leaves)
#define FIELD_BITS(name, shift, width) NUMBER(uint16_t, name, ARGUMENT_BITS(shift, width))
#define FIELD_ENUM(name, shift, width, words) NAMED(name, words, ARGUMENT_BITS(shift, width))
#define FIELD_OPERAND(name, index) NUMBER(int64_t, name, operand_or_none(event, index))
#define FIELD_COUNT(...) NUMBER(uint64_t, count, event_count(event))
#define FIELD_TIMEOUT(...) NUMBER(int32_t, timeout_ms, wait_timeout_ms(event))
#define FIELD_OPERANDS(...) \
    lttng_ust_field_sequence(uint64_t, operands, event->operands, uint8_t, event->operand_count)
#define FIELD_TEXT(...) \
    lttng_ust_field_sequence_text(char, text, event->text, uint16_t, event->text_length)
#define FIELD_SHOWN(name, words, value) NAMED(name, words, value)

#define AS_FIELD(source, ...) FIELD_##source(__VA_ARGS__)
#define AS_TRACEPOINT(symbol, id, name) \
    TRACEPOINT(name, const struct event *, event, TRACEPOINT_FIELDS_##name(AS_FIELD))
// clang-format on
