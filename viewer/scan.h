// A loop's full detail, read from just the chunks that a range needs, in constant memory:
//
//     struct scan *scan = scan_open(trace, loop->id, scan_times(from_ns, to_ns), SCAN_SPAN);
//     for (const struct scan_item *item; (item = scan_next(scan));) ...
//     scan_close(scan);
//
// Items come as they end, so inner spans come before outer ones and an iteration after its spans.
// Whatever overlaps the range comes whole. Times are from the trace's start. No read stays open
// between calls. A damaged chunk is a gap; other failures are kept for trace_check().
#pragma once

#include "viewer/trace.h"

// Bits, to say which are wanted.
enum scan_type {
    SCAN_ITERATION = 1,
    SCAN_SPAN = 2,
    SCAN_EVENT = 4,
    SCAN_JOB = 8,
    SCAN_SLICE = 16,
    SCAN_GAP = 32,
    SCAN_CHUNK = 64, // One for each chunk read, so that no call takes long, whatever it leaves out.
};

struct scan_event {
    uint64_t time_ns, iteration; // As they are after the event.
    enum phase phase;
    enum queue queue;
    uint32_t depth;
    struct event event;
};

// A pool job, at its delivery.
struct scan_job {
    enum job_kind kind;
    uint32_t detail; // As for job_argument().
    bool timed;      // A pool thread was seen to run it; if not, the next three are 0.
    uint32_t lane;
    uint64_t started_ns, finished_ns;
    uint64_t queued_ns, delivered_ns, iteration;
};

// The time between two events.
struct scan_slice {
    uint64_t start_ns, end_ns, iteration;
    enum activity activity;
    enum phase phase;
    enum queue queue;
    bool in_gc;
};

enum gap_reason { GAP_LOST, GAP_DROPPED, GAP_DAMAGED };

// Time without detail. The spans open before it come first, as unfinished.
struct scan_gap {
    enum gap_reason reason;
    uint64_t start_ns, end_ns, lost_events;
};

struct scan_item {
    enum scan_type type;
    uint64_t id; // Its own among the trace's items of this type, and the same in every scan.
    union {
        struct iteration iteration;
        struct span span;
        struct scan_event event;
        struct scan_job job;
        struct scan_slice slice;
        struct scan_gap gap;
        uint64_t reached_ns; // The end of the chunk.
    };
};

// Both ends are included. A first iteration above 0 leaves out all that is in no iteration.
struct scan_range {
    uint64_t from_ns, to_ns, first_iteration, last_iteration;
};

static inline struct scan_range scan_times(uint64_t from_ns, uint64_t to_ns) {
    return (struct scan_range){from_ns, to_ns, 0, UINT64_MAX};
}

static inline struct scan_range scan_iterations(uint64_t first, uint64_t last) {
    return (struct scan_range){0, UINT64_MAX, first, last};
}

static inline struct scan_range scan_everything() {
    return scan_times(0, UINT64_MAX);
}

struct scan;
struct scan *scan_open(struct trace *trace, int64_t loop, struct scan_range range, unsigned types);
// One chunk by its id. Spans and the iteration that are still open at its end do not come.
struct scan *scan_open_chunk(struct trace *trace, int64_t chunk, unsigned types);
const struct scan_item *scan_next(struct scan *scan); // Lasts until the next call; NULL at the end.
void scan_close(struct scan *scan);                   // At any point; accepts NULL.
uint64_t scan_chunks_read(const struct scan *scan);
