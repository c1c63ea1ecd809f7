#include "viewer/tui/pool_lanes.h"

enum { BINS_PER_COLUMN = 16 };

static struct axis bins_of(struct axis axis) {
    return (struct axis){axis.window, 0, axis.columns * BINS_PER_COLUMN};
}

void pool_lanes_start(struct pool_lanes *lanes, struct axis axis) {
    pool_lanes_clear(lanes);
    *lanes = (struct pool_lanes){
        .axis = axis,
        .cells = g_new0(struct pool_cell, (size_t)axis.columns * POOL_MAX_LANES),
        .waited_ns = g_new0(uint64_t, (size_t)bins_of(axis).columns)};
}

void pool_lanes_clear(struct pool_lanes *lanes) {
    reading_stop(&lanes->reading);
    g_clear_pointer(&lanes->cells, g_free);
    g_clear_pointer(&lanes->waited_ns, g_free);
}

static void add_job(struct pool_lanes *lanes, const struct scan_job *job) {
    const struct axis axis = lanes->axis, bins = bins_of(axis);
    if (!job->timed)
        return;
    const int last_bin = axis_last_column(bins, job->queued_ns, job->started_ns);
    for (int bin = axis_column(bins, job->queued_ns); bin <= last_bin; bin++)
        lanes->waited_ns[bin] += axis_overlap_ns(bins, bin, job->queued_ns, job->started_ns);
    if (job->lane >= POOL_MAX_LANES ||
        !window_touches(axis.window, job->started_ns, job->finished_ns))
        return;
    lanes->lane_bits |= UINT64_C(1) << job->lane;
    const int last = axis_last_column(axis, job->started_ns, job->finished_ns);
    for (int column = axis_column(axis, job->started_ns); column <= last; column++) {
        struct pool_cell *cell = pool_cell_at(lanes, (int)job->lane, column);
        cell->run_ns += axis_overlap_ns(axis, column, job->started_ns, job->finished_ns);
        if (job->finished_ns - job->started_ns >=
            cell->longest.finished_ns - cell->longest.started_ns) {
            cell->longest = *job;
            cell->loop = lanes->loop;
        }
    }
}

// A job is recorded when it is delivered, which may be this long after it was queued.
static bool find_reach_ns(struct trace *trace, int64_t loop, uint64_t *reach_ns) {
    TRACE_ROWS (
        row, trace,
        "SELECT max(max_wait_ns), max(max_run_ns), (SELECT max(busy_ns) FROM slow_iterations "
        "WHERE loop = ?1) FROM pool_totals WHERE loop = ?1 AND timed > 0",
        loop) {
        *reach_ns = row_count(&row, 0) / 2 + row_count(&row, 1) / 2 + row_count(&row, 2);
        *reach_ns = 2 * MIN(*reach_ns, UINT64_C(1) << 60) + NS_PER_MS;
        return row_known(&row, 0);
    }
    return false;
}

// A process's workers share its pool.
static bool start_next_loop(struct pool_lanes *lanes, const struct model *model) {
    size_t count;
    const struct loop *loops = trace_loops(model->trace, &count);
    while (lanes->next_loop < count) {
        const struct loop *loop = &loops[lanes->next_loop++];
        uint64_t reach_ns;
        if (loop->process != model->loop.process ||
            !find_reach_ns(model->trace, loop->id, &reach_ns))
            continue;
        const struct window window = lanes->axis.window;
        lanes->loop = loop->id;
        reading_start(&lanes->reading, model->trace, loop->id,
                      scan_times(window.from_ns, window.to_ns + reach_ns), SCAN_JOB);
        return true;
    }
    return false;
}

bool pool_lanes_work(struct pool_lanes *lanes, const struct model *model, uint64_t deadline_ns) {
    while (lanes->reading.scan || start_next_loop(lanes, model)) {
        for (const struct scan_item *item; (item = reading_next(&lanes->reading, deadline_ns));)
            add_job(lanes, &item->job);
        if (lanes->reading.scan)
            return true;
    }
    return false;
}

double pool_queue_depth(const struct pool_lanes *lanes, int column) {
    const struct axis bins = bins_of(lanes->axis);
    double depth = 0;
    for (int bin = column * BINS_PER_COLUMN; bin < (column + 1) * BINS_PER_COLUMN; bin++) {
        const uint64_t bin_ns = axis_time_ns(bins, bin + 1) - axis_time_ns(bins, bin);
        depth = MAX(depth, (double)lanes->waited_ns[bin] / (double)MAX(bin_ns, 1));
    }
    return depth;
}
