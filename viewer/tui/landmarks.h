// What there is to steer by in one loop's run: its stalls, its busiest iterations and its gaps.
// They come from indexes alone, however long the run was.
#pragma once

#include "viewer/scan.h"

struct stall_mark {
    int64_t id;
    uint64_t start_ns, end_ns;
    uint64_t iteration; // The one that it is in, or else the one before it.
    bool in_iteration, startup, ongoing;
};

struct busy_mark {
    uint64_t iteration, busy_ns;
};

// The iterations between `after` and `before`, neither included, have no detail.
struct gap_mark {
    enum gap_reason reason;
    uint64_t start_ns, end_ns, after, before;
};

struct landmarks {
    GArray *stalls;                           // struct stall_mark, by time.
    GArray *busiest;                          // struct busy_mark, the busiest first.
    GArray *gaps;                             // struct gap_mark, by time.
    uint64_t first_iteration, last_iteration; // 1 and 0 if there is none.
    uint64_t notable_ns;                      // An iteration this busy gets a row of its own.
    uint64_t stall_count, blocked_ns;         // After start-up.
};

void landmarks_load(struct landmarks *marks, struct trace *trace, const struct loop *loop);
void landmarks_clear(struct landmarks *marks);

static inline const struct stall_mark *stall_mark_at(const struct landmarks *marks, guint index) {
    return &g_array_index(marks->stalls, struct stall_mark, index);
}

static inline const struct gap_mark *gap_mark_at(const struct landmarks *marks, guint index) {
    return &g_array_index(marks->gaps, struct gap_mark, index);
}

guint first_stall_ending_after(const struct landmarks *marks, uint64_t time_ns);
const struct stall_mark *longer_stall(const struct stall_mark *best, // May be NULL.
                                      const struct stall_mark *mark);
// These give NULL if there is none.
const struct stall_mark *longest_stall_in(const struct landmarks *marks, uint64_t iteration);
const struct stall_mark *worst_stall(const struct landmarks *marks); // After start-up.
const struct gap_mark *gap_around(const struct landmarks *marks, uint64_t iteration);

// The iteration under way at that time, or the one before it. Without detail it is a near one.
uint64_t iteration_at(struct trace *trace, const struct loop *loop, uint64_t time_ns, bool exact);

// How many elements of a sorted array have a uint64_t at `offset` that is less than `value`.
guint count_below(const GArray *array, size_t offset, uint64_t value);
