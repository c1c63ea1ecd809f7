// A timeline for Perfetto and DevTools: a track for each loop, its stalls, its stacks, and each
// thread of the pool.
#include "common/units.h"
#include "schemas/names.h"
#include "viewer/export/chrome_stalls.h"
#include "viewer/scan.h"
#include "viewer/wording.h"

#include <inttypes.h>

// Past any real pid or tid. A track gets such an id where it has none, or its own is taken.
enum { FIRST_SPARE_ID = 5000000, JOB_LABELS = SPAN_NESTED_RUN + 1 };

struct timeline {
    struct chrome_writer writer;
    GHashTable *pids, *tids; // That are taken. Readers mix up equal tids in different processes.
    int64_t next_spare_id;

    int64_t pid;
    GHashTable *pool_tids; // The process's, by lane.

    const struct loop *loop;
    struct track track;
    struct span held[STATE_MAX_DEPTH + 1]; // Each fills the next one exactly.
    size_t held_count;
    struct extent held_extent;
    char *labels[JOB_LABELS + JOB_KIND_COUNT][SITE_COUNT]; // Quoted, by type and detail.
};

static int64_t take_id(struct timeline *timeline, GHashTable *taken, int64_t wanted) {
    const bool usable = wanted > 0 && wanted < FIRST_SPARE_ID;
    return usable && g_hash_table_add(taken, GINT_TO_POINTER(wanted)) ? wanted
                                                                      : timeline->next_spare_id++;
}

static struct track spare_track(struct timeline *timeline) {
    return (struct track){timeline->pid, timeline->next_spare_id++};
}

static const char *label_of_span(struct timeline *timeline, const struct span *span) {
    const uint32_t detail = span->type == SPAN_WAIT ? 0 : span->detail % SITE_COUNT;
    char **label = &timeline->labels[span->type][detail];
    if (!*label) {
        g_autofree char *text =
            span_label(timeline->writer.exporter->trace, timeline->loop->id, span);
        *label = json_quote(text);
    }
    return *label;
}

static void write_span(struct timeline *timeline, const struct span *span) {
    static const char *const categories[] = {"phase", "wait", "callback", "drain", "gc", "nested"};
    struct chrome_writer *writer = &timeline->writer;
    if (!chrome_slice(writer, timeline->track, categories[span->type],
                      label_of_span(timeline, span), span->start_ns, span->end_ns))
        return;
    if (span->type == SPAN_PHASE && span->iteration)
        chrome_number(writer, "iteration", span->iteration);
    if (span->value >= 0 && (span->type == SPAN_WAIT || span->type == SPAN_CALLBACK))
        chrome_number(writer, span->type == SPAN_WAIT ? "timeout_ms" : "late_us",
                      (uint64_t)span->value);
    if (span->unfinished)
        chrome_number(writer, "unfinished", 1);
    else if (span->type == SPAN_DRAIN || span->type == SPAN_WAIT)
        chrome_number(writer, span->type == SPAN_DRAIN ? "jobs" : "ready", span->count);
}

static void release_spans(struct timeline *timeline) {
    while (timeline->held_count)
        write_span(timeline, &timeline->held[--timeline->held_count]);
}

// Spans come innermost first, but of two with the same extent a reader takes the first for the
// outer.
static void take_span(struct timeline *timeline, const struct span *span) {
    struct extent extent;
    if (!chrome_extent(&timeline->writer, span->start_ns, span->end_ns, &extent))
        return;
    if (extent.start_steps == extent.end_steps) {
        write_span(timeline, span);
        return;
    }
    if (extent.start_steps != timeline->held_extent.start_steps ||
        extent.end_steps != timeline->held_extent.end_steps ||
        timeline->held_count == G_N_ELEMENTS(timeline->held))
        release_spans(timeline);
    timeline->held_extent = extent;
    timeline->held[timeline->held_count++] = *span;
}

static struct track pool_track(struct timeline *timeline, uint32_t lane) {
    struct track track = {timeline->pid, GPOINTER_TO_INT(g_hash_table_lookup(
                                             timeline->pool_tids, GUINT_TO_POINTER(lane)))};
    if (!track.tid) {
        track = spare_track(timeline);
        g_hash_table_insert(timeline->pool_tids, GUINT_TO_POINTER(lane),
                            GINT_TO_POINTER(track.tid));
        g_autofree char *name = g_strdup_printf("pool thread %" PRIu32, lane);
        chrome_name_track(&timeline->writer, track, name);
    }
    return track;
}

static void write_job(struct timeline *timeline, const struct scan_job *job) {
    struct chrome_writer *writer = &timeline->writer;
    uint64_t start_ns = job->started_ns, end_ns = job->finished_ns;
    if (!job->timed || job->kind >= JOB_KIND_COUNT ||
        !exporter_clip(writer->exporter, &start_ns, &end_ns))
        return;
    char **label = &timeline->labels[JOB_LABELS + job->kind][job->detail % SITE_COUNT];
    if (!*label) {
        g_autofree char *text =
            job_label(writer->exporter->trace, timeline->loop->id, job->kind, job->detail);
        *label = json_quote(text);
    }
    if (!chrome_slice(writer, pool_track(timeline, job->lane), "pool", *label, start_ns, end_ns))
        return;
    chrome_number(writer, "queued_us",
                  (job->started_ns - MIN(job->queued_ns, job->started_ns)) / NS_PER_US);
    chrome_number(writer, "delivered_in_iteration", job->iteration);
}

static void write_gap(struct timeline *timeline, const struct scan_gap *gap) {
    static const char *const labels[] = {[GAP_LOST] = "\"(events lost)\"",
                                         [GAP_DROPPED] = "\"(detail not kept)\"",
                                         [GAP_DAMAGED] = "\"(detail damaged)\""};
    if (chrome_slice(&timeline->writer, timeline->track, "gap", labels[gap->reason], gap->start_ns,
                     gap->end_ns) &&
        gap->lost_events)
        chrome_number(&timeline->writer, "lost_events", gap->lost_events);
}

static void write_detail(struct timeline *timeline) {
    struct exporter *exporter = timeline->writer.exporter;
    struct scan *scan =
        scan_open(exporter->trace, timeline->loop->id,
                  scan_times(exporter->from_ns, exporter->to_ns), SCAN_SPAN | SCAN_JOB | SCAN_GAP);
    uint64_t now_ns = 0;
    for (const struct scan_item *item;
         exporter_step(exporter, now_ns) && (item = scan_next(scan));) {
        if (item->type == SCAN_SPAN) {
            now_ns = item->span.end_ns;
            take_span(timeline, &item->span);
        } else if (item->type == SCAN_JOB) {
            write_job(timeline, &item->job);
        } else {
            write_gap(timeline, &item->gap);
        }
    }
    scan_close(scan);
    release_spans(timeline);
    exporter->passes_done++;
    for (size_t type = 0; type < G_N_ELEMENTS(timeline->labels); type++) {
        for (size_t detail = 0; detail < SITE_COUNT; detail++)
            g_clear_pointer(&timeline->labels[type][detail], g_free);
    }
}

static void write_loop(struct timeline *timeline, const struct loop *loop) {
    struct chrome_writer *writer = &timeline->writer;
    if (!timeline->loop || loop->process != timeline->loop->process) {
        g_autofree char *process = g_strjoin(" ", loop->program, loop->script, nullptr);
        timeline->pid = take_id(timeline, timeline->pids, loop->pid);
        g_hash_table_remove_all(timeline->pool_tids);
        chrome_name_process(writer, timeline->pid, process);
    }
    timeline->loop = loop;
    timeline->track = (struct track){timeline->pid, take_id(timeline, timeline->tids, loop->tid)};
    g_autofree char *name =
        g_strdup_printf("loop %" PRId64 " (%s)", loop->id, role_name(loop->role));
    g_autofree char *stalls = g_strconcat(name, ": stalls", nullptr);
    g_autofree char *stacks = g_strconcat(name, ": stacks", nullptr);
    chrome_name_track(writer, timeline->track, name);
    write_stall_track(writer, loop, spare_track(timeline), stalls);
    write_stack_track(writer, loop, spare_track(timeline), stacks);
    write_detail(timeline);
}

void write_chrome(struct exporter *exporter) {
    g_autofree struct timeline *timeline = g_new0(struct timeline, 1);
    g_autoptr(GHashTable) pids = timeline->pids = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) tids = timeline->tids = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) pool_tids = timeline->pool_tids = g_hash_table_new(nullptr, nullptr);
    timeline->next_spare_id = FIRST_SPARE_ID;
    timeline->writer = chrome_writer_begin(exporter);
    exporter->pass_count = 2 * exporter->loops->len;
    for (guint i = 0; i < exporter->loops->len && !exporter->failed; i++)
        write_loop(timeline, exporter->loops->pdata[i]);
    chrome_writer_end(&timeline->writer);
}
