// Reads our tracepoints back from CTF, by the lists in schemas/tracepoints.h.
#pragma once

#include "common/error.h"
#include "schemas/loop_state.h"
#include "schemas/tracepoints.h"

#include <babeltrace2/babeltrace.h>

enum tracepoint_type {
    TRACEPOINT_FOREIGN, // Another provider's: nothing else is filled in.
    TRACEPOINT_EVENT,
    TRACEPOINT_STATE, // Its operands are in `event`.
    TRACEPOINT_THREAD,
    TRACEPOINT_SITE,
    TRACEPOINT_DEGRADED,
    TRACEPOINT_UNKNOWN, // From a newer shim.
};

struct tracepoint {
    enum tracepoint_type type;
    int32_t tid;
    uint32_t thread, sequence;
    uint64_t time_ns;
    uint64_t wall_minus_monotonic_ns; // Of the machine that it came from.
    struct event event;
    struct event_payload payload;
    const bt_field *fields;
};

struct tracepoint_decoder;
struct tracepoint_decoder *tracepoint_decoder_open();
void tracepoint_decoder_close(struct tracepoint_decoder *decoder);

// `message` is an event's. The result lasts as long as the message.
int tracepoint_decode(struct tracepoint_decoder *decoder, const bt_message *message,
                      struct tracepoint *tracepoint, struct error *err);

// False unless it is a state, and a sound one.
bool tracepoint_state(const struct tracepoint *tracepoint, struct loop_state *state);

// A field by its name; 0 or "" if there is no such field.
uint64_t tracepoint_number(const struct tracepoint *tracepoint, const char *name);
const char *tracepoint_text(const struct tracepoint *tracepoint, const char *name);
