// The NOTE events that the shim writes for `uvtrace explain`, and only then. A note's first operand
// is its topic, and its second the time in ns that noting has cost this thread so far.
#pragma once

#include <stdint.h>

#define EXPLAIN_VARIABLE "UVTRACE_EXPLAIN"

// The preamble gets these lists by name. The operands below follow the first two.
// clang-format off
#define NOTE_TOPICS(X)                                                                             \
    /* Defines a place in a script: id, line, column, its function's line and column, whether a */ \
    /* module's top level is running. Text: function, file and what it calls, apart by NULs. */    \
    X(PLACE)                                                                                       \
    /* Native frames of the next write: offsets, innermost first. Text: their module. */           \
    X(CALLERS)                                                                                     \
    /* enum write_operand. Text: the bytes. A long write takes several notes. */                   \
    X(WRITE)                                                                                       \
    /* These five have enum task_operand. Text: the resource's type, a NUL, the function. */       \
    X(QUEUED) X(CANCELLED) X(BEGIN)                                                                \
    /* From now on it keeps the loop alive, or no longer does. */                                  \
    X(HOLDS) X(RELEASES)                                                                           \
    /* The innermost task returns. */                                                              \
    X(END)                                                                                         \
    /* process.exit() ends the thread: place. */                                                   \
    X(EXIT)                                                                                        \
    /* Tasks come too fast, so from here on some get no notes. */                                  \
    X(UNFOLLOWED)                                                                                  \
    /* An exception was not caught. */                                                             \
    X(UNCAUGHT)                                                                                    \
    /* These two never reach the ring. The next write to a descriptor is made here: place. */      \
    X(WILL_WRITE) X(REHEARSAL)

// A task is one job of JavaScript's, or the callbacks of one handle or request.
#define TASK_KINDS(X) X(TIMER) X(INTERVAL) X(IMMEDIATE) X(TICK) X(MICROTASK) X(REACTION) \
    X(ADOPTION) /* A promise that was resolved with another subscribes to it. */ X(IO)

// Who asked for a task.
#define TASK_ORIGINS(X) X(RUNTIME) X(PROGRAM) \
    X(ON_BEHALF) /* The runtime, for a call that the program made then or earlier. */

// How a write reaches its stream.
#define WRITE_ROUTES(X) X(DIRECT) X(THROUGH_PARENT) /* A worker's. */ X(BEFORE_LOOP) \
    X(OFF_LOOP) /* From a thread with no loop, or a signal handler. */

#define AS_NOTE_TOPIC(name) NOTE_##name,
#define AS_TASK_KIND(name) TASK_##name,
#define AS_TASK_ORIGIN(name) ORIGIN_##name,
#define AS_WRITE_ROUTE(name) ROUTE_##name,
enum note_topic { NOTE_TOPICS(AS_NOTE_TOPIC) NOTE_TOPIC_COUNT };
enum task_kind { TASK_KINDS(AS_TASK_KIND) TASK_KIND_COUNT };
enum task_origin { TASK_ORIGINS(AS_TASK_ORIGIN) TASK_ORIGIN_COUNT };
enum write_route { WRITE_ROUTES(AS_WRITE_ROUTE) WRITE_ROUTE_COUNT };
// clang-format on

enum { NOTE_TOPIC, NOTE_COST_NS, NOTE_HEADER_OPERANDS };
enum { NOTE_MAX_OPERANDS = 12, NOTE_MAX_WRITE_BYTES = 32 << 10, NOTE_MAX_PLACES = 1 << 16 };

// A place of 0 is unknown.
enum place_operand {
    PLACE_ID,
    PLACE_LINE,
    PLACE_COLUMN,
    PLACE_FUNCTION_LINE,
    PLACE_FUNCTION_COLUMN,
    PLACE_UNDER_TOP_LEVEL,
};

enum write_operand { WRITE_DESCRIPTOR, WRITE_PLACE, WRITE_ROUTE, WRITE_OMITTED_BYTES };

enum task_operand {
    TASK_ID,     // The steps that the runtime takes for one request share the id of the first.
    TASK_SERIAL, // This one's alone.
    TASK_KIND,
    TASK_ORIGIN,
    TASK_PLACE,      // Where the program asked for it.
    TASK_WOKEN,      // 1 for a reaction that had to wait for its promise,
    TASK_WAKE_PLACE, // and where that was settled.
    TASK_DELAY_MS,
    TASK_DUE_MS, // On the monotonic clock; known once a timer runs.
};

// A place in a program, as its author would name it. What is not known is NULL or 0.
struct code_place {
    const char *function, *file;
    uint32_t line, column;
    uint32_t function_line, function_column;
};
