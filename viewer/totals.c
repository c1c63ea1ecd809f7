#include "viewer/totals.h"

#include "schemas/iteration_sums.h"
#include "schemas/names.h"
#include "viewer/scan.h"

// Apart, because one query for both cases could not use the table's key.
#define OF_LOOPS(loop, select, rest)                                                               \
    ((loop) == ALL_LOOPS ? select " WHERE 1" rest : select " WHERE loop = ?1" rest)

static void add_work(struct work *sum, struct work work) {
    sum->busy_ns += work.busy_ns;
    sum->count += work.count;
    sum->jobs += work.jobs;
}

void trace_totals(struct trace *trace, int64_t loop, struct totals *totals) {
    *totals = (struct totals){};
    TRACE_ROWS (row, trace,
                OF_LOOPS(loop, "SELECT phase, queue, busy_ns, count, jobs FROM phase_totals", ""),
                loop) {
        const int phase = row_id(&row, 0, phase_name, PHASE_COUNT, PHASE_OUTSIDE);
        const int queue = row_id(&row, 1, queue_name, QUEUE_COUNT, QUEUE_NONE);
        const struct work work = {row_count(&row, 2), row_count(&row, 3), row_count(&row, 4)};
        add_work(&totals->cells[phase][queue], work);
        add_work(&totals->queues[queue], work);
        totals->phase_ns[phase] += work.busy_ns;
        totals->busy_ns += work.busy_ns;
    }
}

void trace_histogram(struct trace *trace, int64_t loop, enum metric metric,
                     struct histogram *histogram) {
    *histogram = (struct histogram){};
    const char *name = metric_name(metric);
    struct row row = trace_query(
        trace, OF_LOOPS(loop, "SELECT low_ns, count FROM histograms", " AND metric = ?2"),
        (const int64_t[]){loop, 0});
    for (row_bind_text(&row, 2, name); row_next(&row);) {
        histogram->buckets[histogram_bucket(row_count(&row, 0))] += row_count(&row, 1);
        histogram->count += row_count(&row, 1);
    }
    row_finish(&row);
    row = trace_query(
        trace, OF_LOOPS(loop, "SELECT sum_ns, max_ns FROM histogram_totals", " AND metric = ?2"),
        (const int64_t[]){loop, 0});
    for (row_bind_text(&row, 2, name); row_next(&row);) {
        histogram->sum_ns += row_count(&row, 0);
        histogram->max_ns = MAX(histogram->max_ns, row_count(&row, 1));
    }
    row_finish(&row);
}

void row_iteration(const struct row *row, struct iteration *iteration) {
    *iteration = (struct iteration){.number = row_count(row, 0),
                                    .start_ns = row_count(row, 1),
                                    .end_ns = MAX(row_count(row, 1), row_count(row, 2)),
                                    .busy_ns = row_count(row, 3),
                                    .waiting_ns = row_count(row, 4),
                                    .callbacks = row_count(row, 5)};
    const void *sums = sqlite3_column_blob(row->statement, 6);
    const size_t size = (size_t)sqlite3_column_bytes(row->statement, 6);
    if (!iteration_sums_decode(iteration, sums, size))
        trace_damaged(row->trace, "a slow iteration cannot be decoded");
}

bool trace_iteration(struct trace *trace, int64_t loop, uint64_t number,
                     struct iteration *iteration) {
    TRACE_ROWS (row, trace,
                "SELECT " SLOW_ITERATION_COLUMNS
                " FROM slow_iterations WHERE loop = ?1 AND number = ?2",
                loop, (int64_t)number) {
        row_iteration(&row, iteration);
        return true;
    }
    struct scan *scan = scan_open(trace, loop, scan_iterations(number, number), SCAN_ITERATION);
    const struct scan_item *item = scan_next(scan);
    const bool found = item != nullptr;
    if (found)
        *iteration = item->iteration;
    scan_close(scan);
    return found;
}
