// What a process's pool threads ran over a stretch of time, and how many jobs waited for them.
#pragma once

#include "viewer/tui/model.h"
#include "viewer/tui/reading.h"

enum { POOL_MAX_LANES = 64 };

struct pool_cell {
    uint64_t run_ns; // Of all jobs in the cell.
    int64_t loop;
    struct scan_job longest;
};

struct pool_lanes {
    struct axis axis;
    struct pool_cell *cells; // Lane by lane.
    uint64_t lane_bits;      // The lanes that ran a job.
    uint64_t *waited_ns;     // For each of a column's bins.
    struct reading reading;
    int64_t loop;     // Being read.
    size_t next_loop; // An index of trace_loops().
};

void pool_lanes_start(struct pool_lanes *lanes, struct axis axis);
bool pool_lanes_work(struct pool_lanes *lanes, const struct model *model, uint64_t deadline_ns);
void pool_lanes_clear(struct pool_lanes *lanes);

static inline struct pool_cell *pool_cell_at(const struct pool_lanes *lanes, int lane, int column) {
    return &lanes->cells[lane * lanes->axis.columns + column];
}
// The most jobs that waited at once, as a mean over a small part of the column.
double pool_queue_depth(const struct pool_lanes *lanes, int column);
