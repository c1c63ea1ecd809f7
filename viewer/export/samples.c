#include "viewer/export/samples.h"

#include "schemas/names.h"
#include "viewer/scan.h"

enum { PAGE_ROWS = 1024 };

// A row stands for the time up to its own, so the first one past the range may reach into it.
struct cursor {
    int64_t time_ns, id;
    uint64_t covered_ns;
    bool is_past_range;
};

// The trace is read a page at a time, since the output may block while a collector is writing.
static size_t read_page(struct exporter *exporter, int64_t loop, struct cursor *cursor,
                        struct export_sample *page) {
    size_t count = 0, rows = 0;
    TRACE_ROWS (row, exporter->trace,
                "SELECT time_ns, id, weight_ns, phase, queue, stack FROM samples"
                " WHERE loop = ?1 AND (time_ns, id) > (?2, ?3) ORDER BY time_ns, id LIMIT ?4",
                loop, cursor->time_ns, cursor->id, PAGE_ROWS) {
        const int64_t time_ns = row_int(&row, 0), id = row_int(&row, 1);
        if (time_ns < cursor->time_ns || (time_ns == cursor->time_ns && id <= cursor->id))
            trace_damaged(exporter->trace, "its samples are out of order");
        rows++;
        cursor->time_ns = time_ns;
        cursor->id = id;
        const uint64_t end_ns = row_count(&row, 0);
        struct export_sample sample = {
            MAX(end_ns - MIN(row_count(&row, 2), end_ns), cursor->covered_ns), end_ns,
            (enum phase)row_id(&row, 3, phase_name, PHASE_COUNT, PHASE_OUTSIDE),
            (enum queue)row_id(&row, 4, queue_name, QUEUE_COUNT, QUEUE_NONE), row_int(&row, 5)};
        if (sample.start_ns < end_ns && exporter_clip(exporter, &sample.start_ns, &sample.end_ns))
            page[count++] = sample;
        cursor->covered_ns = end_ns;
        if (end_ns >= exporter->to_ns)
            break;
    }
    cursor->is_past_range = rows < PAGE_ROWS || cursor->covered_ns >= exporter->to_ns;
    return count;
}

void visit_stack_samples(struct exporter *exporter, const struct loop *loop, sample_visitor visit,
                         void *context) {
    struct export_sample page[PAGE_ROWS];
    struct cursor cursor = {(int64_t)exporter->from_ns, INT64_MAX};
    while (!cursor.is_past_range && !exporter->failed) {
        const size_t count = read_page(exporter, loop->id, &cursor, page);
        for (size_t i = 0; i < count && exporter_step(exporter, page[i].end_ns); i++)
            visit(context, &page[i]);
    }
    exporter->passes_done++;
}

static void visit_busy_time(struct exporter *exporter, const struct loop *loop,
                            sample_visitor visit, void *context) {
    struct scan *scan = scan_open(exporter->trace, loop->id,
                                  scan_times(exporter->from_ns, exporter->to_ns), SCAN_SLICE);
    struct export_sample held = {};
    for (const struct scan_item *item;
         (item = scan_next(scan)) && exporter_step(exporter, item->slice.end_ns);) {
        const struct scan_slice *slice = &item->slice;
        struct export_sample next = {MAX(slice->start_ns, held.end_ns), slice->end_ns, slice->phase,
                                     slice->queue, .in_gc = slice->in_gc};
        if (slice->activity != ACTIVITY_BUSY || next.start_ns >= next.end_ns ||
            !exporter_clip(exporter, &next.start_ns, &next.end_ns))
            continue;
        if (next.start_ns == held.end_ns && next.phase == held.phase && next.queue == held.queue &&
            next.in_gc == held.in_gc)
            next.start_ns = held.start_ns;
        else if (held.end_ns)
            visit(context, &held);
        held = next;
    }
    if (held.end_ns)
        visit(context, &held);
    scan_close(scan);
    exporter->passes_done++;
}

uint64_t sampled_ns(struct exporter *exporter, const struct loop *loop) {
    TRACE_ROWS (row, exporter->trace,
                "SELECT total(weight_ns) FROM samples"
                " WHERE loop = ?1 AND time_ns > ?2 AND time_ns - weight_ns < ?3"
                " AND time_ns <= ifnull((SELECT min(time_ns) FROM samples"
                "  WHERE loop = ?1 AND time_ns >= ?3), ?3)",
                loop->id, (int64_t)exporter->from_ns, (int64_t)exporter->to_ns)
        return row_count(&row, 0);
    return 0;
}

struct counted_visit {
    sample_visitor visit;
    void *context;
    uint64_t count;
};

static void count_and_visit(void *context, const struct export_sample *sample) {
    struct counted_visit *counted = context;
    counted->count++;
    counted->visit(counted->context, sample);
}

void visit_profile(struct exporter *exporter, sample_visitor visit, void *context) {
    struct counted_visit counted = {visit, context};
    exporter->pass_count = exporter->loops->len;
    for (guint i = 0; i < exporter->loops->len; i++)
        visit_stack_samples(exporter, exporter->loops->pdata[i], count_and_visit, &counted);
    if (counted.count) {
        if (!trace_info(exporter->trace)->profiled && !exporter->is_one_stall)
            exporter_remark(exporter, "Only stalls were sampled. For all busy time, record with "
                                      "--profile.");
        return;
    }
    exporter_remark(exporter,
                    "No stacks were sampled there, so this shows phases and queues only.");
    exporter->passes_done = 0;
    for (guint i = 0; i < exporter->loops->len; i++)
        visit_busy_time(exporter, exporter->loops->pdata[i], visit, context);
}
