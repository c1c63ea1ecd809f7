// Stalls with their diagnoses, stacks and source lines, and stalls grouped by culprit.
#pragma once

#include "viewer/trace.h"

enum stall_cause {
    STALL_CPU,
    STALL_WAIT,
    STALL_GC,
    STALL_DESCHEDULED,
    STALL_CAUSE_COUNT,
    STALL_CAUSE_UNKNOWN = STALL_CAUSE_COUNT
};
const char *stall_cause_name(uint32_t cause);

struct source_frame {
    const char *function, *file;
    int64_t line;       // 0 if unknown.
    bool native, users; // `users`: the application's or a dependency's, not the runtime's.
    bool in_dependency;
};

struct stall {
    int64_t id, loop;
    uint64_t iteration; // 0 if it is in none.
    uint64_t start_ns, duration_ns;
    bool ongoing;
    enum phase phase;
    enum queue queue; // QUEUE_NONE if not `queue_known`.
    bool queue_known;
    uint64_t callbacks;
    int32_t site; // Of the longest callback, which took site_ns; -1 unless that is half the stall.
    uint64_t site_ns, jobs[QUEUE_COUNT], gc_pauses, gc_ns, crowd_callbacks, crowd_ns;

    enum stall_cause cause;
    uint64_t cause_ns[STALL_CAUSE_COUNT];
    bool has_culprit, has_caller;
    struct source_frame culprit, caller;
    double share;  // Of the stall spent in the culprit or below it; 0 if unknown.
    int64_t stack; // 0 for none.
    uint64_t samples;
    const char *wait_call, *native_call, *request, *note;
};

// Zeroed, it takes every stall after start-up on every loop.
struct stall_filter {
    int64_t id; // Just this one, whatever its loop and phase.
    int64_t loop;
    uint64_t from_ns, to_ns; // Those that overlap this time; a `to_ns` of 0 is the end.
    uint64_t latest;         // Only so many, the latest; 0 for all.
    bool with_startup;
};

// Each of these arrays is the caller's, for g_array_unref or g_autoptr(GArray).
GArray *trace_stalls(struct trace *trace, struct stall_filter filter); // struct stall, by start.
GArray *trace_stack(struct trace *trace, int64_t stack); // struct source_frame, innermost first.

// The innermost frame of a stack and the stack of its caller, or 0. False if there is none.
bool trace_stack_step(struct trace *trace, int64_t stack, struct source_frame *frame,
                      int64_t *parent);
// Only its line tells one nameless function from the next.
bool frame_is_named(const struct source_frame *frame);

struct source_line {
    int64_t line;
    const char *text;
};
// struct source_line: those stored within `radius` lines of the frame's, in order.
GArray *trace_source(struct trace *trace, const struct source_frame *frame, int radius);

// Stalls of one function in one phase and queue; with no function known, those of one callback.
struct culprit_group {
    const struct stall *worst; // Points into the array that was grouped.
    uint64_t count, total_ns;
    bool ongoing;
};
char *culprit_key(struct trace *trace, const struct stall *stall); // Its group; for g_free.
GArray *group_stalls(struct trace *trace, const GArray *stalls);   // The largest total first.
