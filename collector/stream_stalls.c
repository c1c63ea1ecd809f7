// Which stretches are stalls, and what is said of each as it begins, grows and ends.
#include "collector/stream_state.h"

#include "common/units.h"
#include "schemas/names.h"

// The shim reads no CPU clock for a shorter time outside uv_run, which then counts as busy.
enum { BRIEF_OUTSIDE_TICKS = 100 * NS_PER_US >> TICK_SHIFT };

// 0 while the loop waits.
static uint64_t stretch_start_ticks(const struct stream *stream) {
    const uint64_t busy_since_ticks = stream->fold.state.busy_since_ticks;
    return stream->outside.since_ticks ? stream->outside.since_ticks : busy_since_ticks;
}

static uint64_t stretch_cell_ticks(const struct stream *stream, uint32_t cell) {
    const bool same = stream->stored_cells_since_ticks == stretch_start_ticks(stream);
    return stream->stretch.cells[cell] + (same ? stream->stored_cells[cell] : 0);
}

static uint64_t phase_ticks(const struct stream *stream, enum phase phase) {
    uint64_t ticks = 0;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        ticks += stretch_cell_ticks(stream, cell_of(phase, queue));
    return ticks;
}

static uint64_t stretch_ticks(const struct stream *stream) {
    if (stream->outside.since_ticks)
        return phase_ticks(stream, PHASE_OUTSIDE);
    const uint64_t since_ticks = stream->fold.state.busy_since_ticks;
    return since_ticks ? stream->clock_ticks - MIN(since_ticks, stream->clock_ticks) : 0;
}

void stretch_to_totals(struct stream *stream) {
    for (uint32_t cell = 0; cell < CELL_COUNT; cell++)
        stream->stored_cells[cell] = stretch_cell_ticks(stream, cell);
    stream->stored_cells_since_ticks = stretch_start_ticks(stream);
    stretch_drain(&stream->stretch, stream->totals.busy_ticks);
    if (!stream->outside.since_ticks) { // The thread was away with another loop.
        stream->totals.waiting_ticks += stream->outside.away_ticks;
        stream->outside.away_ticks = 0;
    }
}

static void clear_stretch(struct stream *stream) {
    stretch_drain(&stream->stretch, stream->totals.busy_ticks);
    stream->stretch.counts = (struct stretch_counts){};
    stream->stored_cells_since_ticks = UINT64_MAX;
}

// The stretch's counts, with the spans and the iteration that are still open.
static struct stretch_counts counts_so_far(const struct stream *stream) {
    struct stretch_counts counts = stream->stretch.counts;
    const struct loop_state *state = &stream->fold.state;
    const uint64_t now_ticks = MAX(stream->clock_ticks, state->ticks);
    for (uint32_t i = 0; i < state_described_depth(state); i++) {
        const struct open_span *span = &state->open[i];
        const uint64_t ns = ticks_to_ns(now_ticks - span->start_ticks);
        if (open_span_kind(span) == EVENT_GC) {
            counts.gc_pauses++;
            counts.gc_ns += ns;
        } else if (open_span_kind(span) == EVENT_CALLBACK) {
            counts.callbacks++;
            // A dead loop's last callback ran for longer than its events show.
            if (ns >= counts.site_ns || stream->died_here)
                counts.site = open_span_argument(span) % SITE_COUNT;
            counts.site_ns = MAX(counts.site_ns, ns);
        }
    }
    const uint64_t from_ticks = MAX(state->busy_since_ticks, state->iteration_start_ticks);
    if (state->iteration && now_ticks - from_ticks >= counts.iteration_ticks)
        counts.iteration = state->iteration;
    return counts;
}

// Where most of the time went; where the loop is now, if no time has been seen.
static void find_place(const struct stream *stream, struct stall *stall) {
    stall->phase = stream->outside.since_ticks ? PHASE_OUTSIDE : stream->fold.phase;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (phase_ticks(stream, phase) > phase_ticks(stream, stall->phase))
            stall->phase = phase;
    }
    stall->queue = stream->fold.queue;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
        if (stretch_cell_ticks(stream, cell_of(stall->phase, queue)) >
            stretch_cell_ticks(stream, cell_of(stall->phase, stall->queue)))
            stall->queue = queue;
    }
}

static void tell(struct stream *stream, enum stall_stage stage) {
    if (stream->options.on_stall)
        stream->options.on_stall(stream->options.context, &stream->stall, stage);
}

static void store_stall(struct stream *stream) {
    struct stall *stall = &stream->stall;
    struct stretch_counts counts = counts_so_far(stream);
    stall->duration_ns = MAX(stall->duration_ns, ticks_to_ns(stretch_ticks(stream)));
    stall->end_ns = ticks_to_ns(stream->clock_ticks);
    stall->gc_ns = counts.gc_ns;
    stall->iteration = counts.iteration;
    find_place(stream, stall);
    if (stream->died_here) {
        stall->iteration = stream->fold.state.iteration;
        stall->phase = stream->fold.phase;
        stall->queue = stream->fold.queue;
    }
    JOB_SQL(
        stream->job,
        "INSERT OR REPLACE INTO stalls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_INT(stall->id), SQL_INT(stream->loop), SQL_INT_IF(stall->iteration, stall->iteration),
        SQL_INT(store_time_ns(stream->store, stall->start_ns)), SQL_INT(stall->duration_ns),
        SQL_INT(stall->ongoing), SQL_TEXT(phase_name(stall->phase)),
        SQL_TEXT(stream->info.queues_traced ? queue_name(stall->queue) : nullptr),
        SQL_INT(counts.callbacks), SQL_INT_IF(counts.callbacks, counts.site),
        SQL_INT_IF(counts.callbacks, counts.site_ns), SQL_INT(counts.jobs[QUEUE_NEXTTICK]),
        SQL_INT(counts.jobs[QUEUE_MICROTASK]), SQL_INT(counts.gc_pauses), SQL_INT(counts.gc_ns),
        SQL_INT(counts.crowd_callbacks), SQL_INT(counts.crowd_ns));
    // With the totals, so that a collector that takes over from here does not find it again.
    stream_submit(stream, store_is_live(stream->store) ? JOB_URGENT : JOB_SUMMARY);
}

static void begin_stall(struct stream *stream) {
    const uint64_t start_ticks = stretch_start_ticks(stream);
    const struct stream_resume *resume = &stream->options.resume;
    const bool resumed = resume->stall && ns_to_ticks(resume->stall_start_ns) == start_ticks;
    stream->stall =
        (struct stall){.id = resumed ? resume->stall : store_next_id(stream->store, TABLE_STALLS),
                       .loop = stream->loop,
                       .start_ns = ticks_to_ns(start_ticks)};
}

void stall_update(struct stream *stream, enum stall_stage stage) {
    if (stage == STALL_BEGUN)
        begin_stall(stream);
    stream->stall.ongoing = true;
    store_stall(stream);
    tell(stream, stage);
    if (stage == STALL_BEGUN)
        detail_stall_begins(&stream->detail, ns_to_ticks(stream->stall.start_ns));
}

static void end_stall(struct stream *stream) {
    tell(stream, STALL_ENDED);
    detail_stall_ends(&stream->detail, stream->clock_ticks);
    stream->stall.id = 0;
}

void stall_finish(struct stream *stream, bool ongoing) {
    const bool unseen = !stream->stall.id;
    if (unseen)
        begin_stall(stream);
    stream->stall.ongoing = ongoing;
    store_stall(stream);
    if (unseen) {
        tell(stream, STALL_BEGUN);
        detail_stall_begins(&stream->detail, ns_to_ticks(stream->stall.start_ns));
    }
    end_stall(stream);
}

// Counts the time away as busy as far as the thread's CPU time has grown, and the rest as waiting.
static void settle_outside(struct stream *stream, uint64_t cpu_us) {
    struct outside *outside = &stream->outside;
    uint64_t busy_ticks = 0;
    if (cpu_us > outside->cpu_us && outside->cpu_us) {
        const uint64_t cpu_ticks = ns_to_ticks((cpu_us - outside->cpu_us) * NS_PER_US);
        const uint64_t counted_ticks = phase_ticks(stream, PHASE_OUTSIDE);
        busy_ticks = MIN(outside->away_ticks, cpu_ticks - MIN(cpu_ticks, counted_ticks));
    } else if (stream->clock_ticks - outside->since_ticks < BRIEF_OUTSIDE_TICKS) {
        busy_ticks = outside->away_ticks;
    }
    const uint32_t cell = cell_of(PHASE_OUTSIDE, QUEUE_NONE);
    stream->stretch.cells[cell] += busy_ticks;
    stream->stretch.used_cells |= UINT64_C(1) << cell;
    stream->totals.waiting_ticks += outside->away_ticks - busy_ticks;
    outside->away_ticks = 0;
    // Nothing tells when within that time it computed, so the rollups take it to be the end.
    stream->clock_ticks -= busy_ticks;
    if (stream->clock_ticks + ns_to_ticks((uint64_t)rollup_scale_ns(0)) >= stream->slot_end_ticks)
        stream->slot_busy_ticks += busy_ticks;
    else
        stream_pass_slots(stream, stream->clock_ticks + busy_ticks, true);
    stream->clock_ticks += busy_ticks;
}

void outside_begin(struct stream *stream, uint64_t cpu_us) {
    struct outside *outside = &stream->outside;
    outside_end(stream, cpu_us, false);
    clear_stretch(stream);
    outside->since_ticks = MAX(stream->fold.state.ticks, 1);
    outside->cpu_us = cpu_us ? cpu_us : stream->fold.state.cpu_us;
    outside->due_ticks = outside->since_ticks + stream->threshold_ticks;
}

void outside_end(struct stream *stream, uint64_t cpu_us, bool ongoing) {
    struct outside *outside = &stream->outside;
    if (!outside->since_ticks) {
        stream->totals.waiting_ticks += outside->away_ticks;
        outside->away_ticks = 0;
        return;
    }
    settle_outside(stream, cpu_us);
    if (stream->stall.id || stretch_ticks(stream) >= stream->threshold_ticks)
        stall_finish(stream, ongoing);
    clear_stretch(stream);
    outside->since_ticks = 0;
}

void stretch_cut_short(struct stream *stream) {
    outside_end(stream, 0, true);
    if (stream->stall.id && !stream->fold.synced)
        end_stall(stream);
    else if (stream->stall.id ||
             (stream->fold.synced && stretch_ticks(stream) >= stream->threshold_ticks))
        stall_finish(stream, true);
}

// A stall outlasts a loss of events if the loop is still in the same stretch. Otherwise its end
// was not seen, and it stays as it was last stored: a lower bound.
void stall_resync(struct stream *stream) {
    static const char end_sql[] = "UPDATE stalls SET ongoing = 0 WHERE id = ?";
    struct stall *stall = &stream->stall;
    if (stall->id && ticks_to_ns(stream->fold.state.busy_since_ticks) == stall->start_ns)
        return;
    struct stream_resume *resume = &stream->options.resume;
    if (resume->stall &&
        ticks_to_ns(stream->fold.state.busy_since_ticks) != resume->stall_start_ns) {
        JOB_SQL(stream->job, end_sql, SQL_INT(resume->stall));
        resume->stall = 0;
    }
    if (stall->id) {
        stall->ongoing = false;
        JOB_SQL(stream->job, end_sql, SQL_INT(stall->id));
        stream_submit(stream, JOB_SUMMARY);
        end_stall(stream);
    }
    clear_stretch(stream);
}

static void check_outside(struct stream *stream, uint64_t now_ticks) {
    struct outside *outside = &stream->outside;
    if (now_ticks < outside->due_ticks)
        return;
    const struct stream_options *options = &stream->options;
    const uint64_t cpu_us = options->thread_cpu_us ? options->thread_cpu_us(options->context) : 0;
    const uint64_t known_ticks = stretch_ticks(stream);
    stream_count_until(stream, now_ticks);
    settle_outside(stream, cpu_us);
    const uint64_t ticks = stretch_ticks(stream);
    if (stream->stall.id && ticks == known_ticks && cpu_us) { // It has gone to sleep.
        outside_begin(stream, cpu_us);
        outside->since_ticks = now_ticks;
    } else if (!stream->stall.id && ticks >= stream->threshold_ticks) {
        stall_update(stream, STALL_BEGUN);
    }
    // A thread that computes is looked at again just in time; one that sleeps, ever less often.
    const uint64_t slept_ticks = MIN((now_ticks - outside->since_ticks) / 2, ns_to_ticks(NS_PER_S));
    if (ticks == known_ticks)
        outside->due_ticks = now_ticks + MAX(stream->threshold_ticks, slept_ticks);
    else
        outside->due_ticks = now_ticks + stream->threshold_ticks - (stream->stall.id ? 0 : ticks);
}

void stall_check(struct stream *stream, uint64_t now_ticks) {
    const uint64_t since_ticks = stream->fold.state.busy_since_ticks;
    if (stream->outside.since_ticks) {
        check_outside(stream, now_ticks);
    } else if (since_ticks && !stream->stall.id &&
               now_ticks >= since_ticks + stream->threshold_ticks) {
        stream_count_until(stream, now_ticks);
        stall_update(stream, STALL_BEGUN);
    }
}

uint64_t stream_busy_since_ns(const struct stream *stream) {
    return stream->fold.synced ? ticks_to_ns(stretch_start_ticks(stream)) : 0;
}

uint64_t stream_due_ns(const struct stream *stream) {
    const uint64_t since_ticks = stream->fold.state.busy_since_ticks;
    if (!stream->fold.synced || stream->switched_out)
        return 0;
    if (stream->outside.since_ticks)
        return ticks_to_ns(stream->outside.due_ticks);
    return since_ticks && !stream->stall.id ? ticks_to_ns(since_ticks + stream->threshold_ticks)
                                            : 0;
}
