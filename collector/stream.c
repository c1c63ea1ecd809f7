#include "collector/stream_state.h"

#include "collector/store_job.h"
#include "common/units.h"
#include "schemas/iteration_sums.h"
#include "schemas/names.h"

enum {
    MAX_JOB_BYTES = 16 << 10,
    IDLE_FLUSH_TICKS = 5 * NS_PER_S >> TICK_SHIFT, // A loop that only waits has little to tell.
};

static void free_info(struct loop_info *info) {
    g_free((void *)info->process.program);
    g_free((void *)info->process.script);
    g_free((void *)info->process.runtime);
    g_free((void *)info->libuv);
}

void stream_describe(struct stream *stream, const struct loop_info *info) {
    free_info(&stream->info);
    stream->info = *info;
    struct process_info *process = &stream->info.process;
    process->program = g_strdup(process->program);
    process->script = g_strdup(process->script);
    process->runtime = g_strdup(process->runtime);
    stream->info.libuv = g_strdup(info->libuv);
    stream->changed = true;
}

struct stream *stream_open(struct store *store, const struct loop_info *info,
                           const struct stream_options *options) {
    struct stream *stream = g_new0(struct stream, 1);
    stream->store = store;
    if (options)
        stream->options = *options;
    const struct stream_resume *resume = &stream->options.resume;
    stream->loop = resume->loop ? resume->loop : store_next_id(store, TABLE_LOOPS);
    stream->threshold_ticks = MAX(1, ns_to_ticks(store_threshold_ns(store) + ticks_to_ns(1) - 1));
    stream->job = store_job_new(JOB_SUMMARY);
    stream->skipping = resume->loop != 0;
    stream->rollups.loop = stream->loop;
    stream->detail = (struct detail){.store = store,
                                     .loop = stream->loop,
                                     .next_sequence = resume->next_sequence,
                                     .only_near_stalls = stream->options.only_near_stalls};
    stream_describe(stream, info);
    return stream;
}

int64_t stream_loop_id(const struct stream *stream) {
    return stream->loop;
}

void stream_set_jobs_in_flight(struct stream *stream, uint32_t count) {
    stream->changed |= count != stream->jobs_in_flight;
    stream->jobs_in_flight = count;
}

void stream_describe_site(struct stream *stream, uint32_t site, const struct site_info *info) {
    JOB_SQL(stream->job,
            "INSERT INTO callbacks (loop, site, kind, function, module, module_offset)"
            " VALUES (?, ?, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET kind = ?3,"
            " function = coalesce(?4, function), module = ?5, module_offset = ?6",
            SQL_INT(stream->loop), SQL_INT(site), SQL_TEXT(callback_kind_name(info->kind)),
            SQL_TEXT(info->function), SQL_TEXT(info->module),
            SQL_INT_IF(info->module, info->module_offset));
    stream->changed = true;
}

void stream_degrade(struct stream *stream, const char *feature, const char *reason) {
    JOB_SQL(stream->job, "INSERT OR REPLACE INTO degraded VALUES (?, ifnull(?, ''), ifnull(?, ''))",
            SQL_INT(stream->loop), SQL_TEXT(feature), SQL_TEXT(reason));
    stream->changed = true;
}

// Each flush repeats what the loop is, so that none depends on an earlier one having been stored.
static void store_loop(struct stream *stream) {
    const struct loop_info *info = &stream->info;
    const struct process_info *process = &info->process;
    JOB_SQL(stream->job,
            "INSERT INTO processes VALUES (NULL, ?, ?, ?, ifnull(?, 'unknown'), ?5, ?6)"
            " ON CONFLICT (key) DO UPDATE SET script = coalesce(script, ?5),"
            " runtime = coalesce(?6, runtime)",
            SQL_INT(process->key), SQL_INT(process->pid),
            SQL_INT_IF(process->parent_pid, process->parent_pid), SQL_TEXT(process->program),
            SQL_TEXT(process->script), SQL_TEXT(process->runtime));
    const struct totals *totals = &stream->totals;
    const uint64_t polls = MAX(stream->fold.state.polls, stream->stored_polls);
    JOB_SQL(stream->job,
            "INSERT INTO loops VALUES (?, (SELECT id FROM processes WHERE key = ?), ?, ?4, ?5, ?6,"
            " ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) ON CONFLICT DO UPDATE SET role = ?4,"
            " libuv = ?5, phase_order = ?6, queues_traced = ?7, end_ns = max(end_ns, ?9),"
            " ended = ?10, iterations = iterations + ?11, nested_runs = nested_runs + ?12,"
            " busy_ns = busy_ns + ?13, waiting_ns = waiting_ns + ?14,"
            " lost_events = lost_events + ?15, jobs_in_flight = ?16",
            SQL_INT(stream->loop), SQL_INT(process->key), SQL_INT(info->tid),
            SQL_TEXT(role_name(info->role)), SQL_TEXT(info->libuv),
            SQL_TEXT(phase_order_name(info->phase_order)), SQL_INT(info->queues_traced),
            SQL_INT(stream_trace_ns(stream, stream->start_ticks)),
            SQL_INT(stream_trace_ns(stream, stream->clock_ticks)), SQL_INT(stream->ended),
            SQL_INT(polls - stream->stored_polls), SQL_INT(totals->nested_runs),
            SQL_INT(totals_busy_ns(totals)), SQL_INT(ticks_to_ns(totals->waiting_ticks)),
            SQL_INT(totals->lost_events), SQL_INT(stream->jobs_in_flight));
    stream->stored_polls = polls;
}

static void submit_job(struct stream *stream, enum job_class class) {
    stream->job->class = class;
    store_submit(stream->store, stream->job);
    stream->job = store_job_new(JOB_SUMMARY);
}

void stream_limit_job(struct stream *stream) {
    if (stream->job->bytes > MAX_JOB_BYTES)
        submit_job(stream, JOB_SUMMARY);
}

static void store_iteration(struct stream *stream, const struct iteration *iteration) {
    uint32_t phase = 0, queue = 0;
    for (uint32_t other = 1; other < PHASE_COUNT; other++)
        phase = iteration->phase_ns[other] > iteration->phase_ns[phase] ? other : phase;
    for (uint32_t other = 1; other < QUEUE_COUNT; other++)
        queue = iteration->queue_ns[other] > iteration->queue_ns[queue] ? other : queue;
    uint8_t sums[ITERATION_SUMS_MAX_BYTES];
    const size_t size = iteration_sums_encode(iteration, sums);
    JOB_SQL(stream->job,
            "INSERT OR REPLACE INTO slow_iterations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            SQL_INT(stream->loop), SQL_INT(iteration->number),
            SQL_INT(store_time_ns(stream->store, iteration->start_ns)),
            SQL_INT(store_time_ns(stream->store, iteration->end_ns)), SQL_INT(iteration->busy_ns),
            SQL_INT(iteration->waiting_ns), SQL_INT(iteration->callbacks),
            SQL_TEXT(phase_name(phase)), SQL_TEXT(queue_name(queue)), SQL_BLOB(sums, size));
    stream_limit_job(stream);
}

static struct iteration *least_busy(struct busiest *busiest) {
    struct iteration *least = busiest->iterations;
    for (struct iteration *other = least; other < busiest->iterations + busiest->count; other++)
        least = other->busy_ns < least->busy_ns ? other : least;
    return least;
}

void stream_note_iteration(struct stream *stream, const struct iteration *iteration) {
    struct busiest *busiest = &stream->busiest;
    if (busiest->count && busiest->iterations[0].busy_ns < SLOW_ITERATION_NS)
        busiest->count = 0; // That one was only kept for being the busiest.
    if (iteration->busy_ns >= notable_iteration_ns(store_threshold_ns(stream->store)))
        store_iteration(stream, iteration);
    else if (busiest->count < BUSIEST_PER_SECOND)
        busiest->iterations[busiest->count++] = *iteration;
    else
        *least_busy(busiest) = *iteration;
    stream->notable_ns = busiest->count == BUSIEST_PER_SECOND
                             ? least_busy(busiest)->busy_ns
                             : MIN(iteration->busy_ns, SLOW_ITERATION_NS - 1);
}

static void store_busiest(struct stream *stream) {
    struct busiest *busiest = &stream->busiest;
    for (size_t i = 0; i < busiest->count; i++)
        store_iteration(stream, &busiest->iterations[i]);
    busiest->count = stream->notable_ns = 0;
}

static void settle_slot(struct stream *stream) {
    stream->rollups.fresh.busy_ns += ticks_to_ns(stream->slot_busy_ticks);
    stream->slot_busy_ticks = 0;
}

void stream_pass_slots(struct stream *stream, uint64_t to_ticks, bool busy) {
    const struct slot *slots = stream->rollups.slots;
    const int64_t second_ns = slots[1].start_ns, to_ns = stream_trace_ns(stream, to_ticks);
    settle_slot(stream);
    rollups_pass(&stream->rollups, stream_trace_ns(stream, stream->clock_ticks), to_ns, busy,
                 stream->job);
    const uint64_t left_ns = (uint64_t)(slots[0].start_ns + rollup_scale_ns(0) - to_ns);
    stream->slot_end_ticks = to_ticks + ns_to_ticks(left_ns + ticks_to_ns(1) - 1);
    if (slots[1].start_ns != second_ns)
        store_busiest(stream);
    stream_limit_job(stream);
}

void stream_submit(struct stream *stream, enum job_class class) {
    stretch_to_totals(stream);
    if (stream->options.on_totals)
        stream->options.on_totals(stream->options.context, &stream->totals, stream->job);
    store_loop(stream);
    totals_store(&stream->totals, stream->loop, stream->job);
    settle_slot(stream);
    rollups_store(&stream->rollups, stream->job);
    submit_job(stream, class);
    stream->stored_ticks = stream->clock_ticks;
    stream->changed = false;
}

void stream_advance(struct stream *stream, uint64_t now_ns) {
    stream_stop_skipping(stream);
    if (stream->fold.synced && !stream->switched_out)
        stall_check(stream, ns_to_ticks(now_ns));
}

void stream_flush(struct stream *stream, uint64_t now_ns) {
    const uint64_t now_ticks = ns_to_ticks(now_ns);
    stream_stop_skipping(stream);
    detail_age(&stream->detail, &stream->fold, now_ticks);
    const bool idle = !stream->changed && !stream->stall.id;
    if (!stream->begun ||
        (idle && (stream->ended || now_ticks < stream->stored_ticks + IDLE_FLUSH_TICKS)))
        return;
    // A short span in progress is left for its own event to count, which is exact.
    if (stream->fold.synced && (stream->stall.id || stream->fold.activity != ACTIVITY_BUSY))
        stream_count_until(stream, now_ticks);
    if (stream->stall.id && stream->fold.synced)
        stall_update(stream, STALL_GROWN);
    else
        stream_submit(stream, JOB_SUMMARY);
}

void stream_assume_stuck(struct stream *stream) {
    stream_stop_skipping(stream);
    stream->died_here = true;
    if (stream->fold.synced && stream->fold.state.busy_since_ticks && !stream->stall.id)
        stall_update(stream, STALL_BEGUN);
}

void stream_mark_ended(struct stream *stream) {
    stream_stop_skipping(stream);
    stream->ended = true;
}

void stream_close(struct stream *stream, uint64_t end_ns) {
    if (!stream)
        return;
    stream_stop_skipping(stream);
    if (stream->fold.synced)
        stream_count_until(stream, ns_to_ticks(end_ns));
    stretch_cut_short(stream);
    detail_cut(&stream->detail, &stream->fold);
    if (stream->ended || !stream->options.resumable)
        stream_finish_fold(stream);
    if (stream->begun) {
        store_busiest(stream);
        stream_submit(stream, JOB_SUMMARY);
    }
    detail_release(&stream->detail);
    totals_release(&stream->totals);
    store_job_free(stream->job);
    free_info(&stream->info);
    g_free(stream);
}
