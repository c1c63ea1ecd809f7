// The path of every event. It runs ten million times a second for a loop that spins, so the sink
// only adds to counters, and leaves all else to functions that are called rarely.
#include "collector/stream_state.h"

#include "common/units.h"

#define RARE(condition) __builtin_expect(!!(condition), 0)

// Later times would overflow as nanoseconds. Only damaged events have them.
constexpr uint64_t MAX_TICKS = UINT64_C(1) << 56;

static bool is_possible(const struct stream *stream, uint64_t ticks) {
    return ticks < MAX_TICKS && (!stream->options.on_our_clock ||
                                 ticks - stream->start_ticks <= ns_to_ticks(monotonic_ns()));
}

FOLD_INLINE void on_elapse(void *context, const struct fold *fold, uint64_t to_ticks) {
    struct stream *stream = context;
    if (RARE(to_ticks <= stream->clock_ticks))
        return;
    const uint64_t ticks = to_ticks - stream->clock_ticks;
    const bool busy = fold->activity == ACTIVITY_BUSY;
    if (RARE(to_ticks >= stream->slot_end_ticks)) {
        if (!is_possible(stream, to_ticks))
            return;
        stream_pass_slots(stream, to_ticks, busy);
    } else if (busy) {
        stream->slot_busy_ticks += ticks;
    }
    stream->clock_ticks = to_ticks;
    if (busy) {
        const uint32_t cell = cell_of(fold->phase, fold->queue);
        stream->stretch.cells[cell] += ticks;
        stream->stretch.used_cells |= UINT64_C(1) << cell;
    } else if (fold->activity == ACTIVITY_WAITING) {
        stream->totals.waiting_ticks += ticks;
    } else {
        stream->outside.away_ticks += ticks;
    }
}

FOLD_INLINE void on_span(void *context, const struct fold *fold, const struct span *span) {
    struct stream *stream = context;
    struct totals *totals = &stream->totals;
    struct stretch_counts *counts = &stream->stretch.counts;
    const uint64_t ns = span->end_ns - span->start_ns;
    if (span->type == SPAN_CALLBACK) {
        // Most of a quiet iteration's callbacks are too brief to be timed.
        if (ns) {
            span_totals_add(&totals->sites[span->detail], ns);
            if (ns > counts->site_ns) {
                counts->site_ns = ns;
                counts->site = span->detail;
            }
        } else {
            totals->sites[span->detail].count++;
        }
        totals->counts[cell_of(fold->phase, QUEUE_NONE)]++;
        counts->callbacks++;
        if (RARE(span->count)) {
            counts->crowd_callbacks += span->count;
            counts->crowd_ns += ns;
        }
        if (span->value >= 0)
            histogram_add(&totals->histograms[METRIC_LATENESS], (uint64_t)span->value * NS_PER_US);
    } else if (span->type == SPAN_DRAIN) {
        const uint32_t cell = cell_of(fold->phase, (enum queue)span->detail);
        totals->counts[cell]++;
        totals->jobs[cell] += span->count;
        counts->jobs[span->detail] += span->count;
    } else if (span->type == SPAN_GC) {
        span_totals_add(&totals->gc[span->detail], ns);
        counts->gc_pauses++;
        counts->gc_ns += ns;
    } else if (span->type == SPAN_NESTED_RUN) {
        totals->nested_runs++;
    }
}

FOLD_INLINE void on_iteration(void *context, const struct fold *fold,
                              const struct iteration *iteration) {
    struct stream *stream = context;
    const struct loop_state *state = &fold->state;
    struct stretch_counts *counts = &stream->stretch.counts;
    const uint64_t ticks =
        state->ticks - MAX(state->busy_since_ticks, state->iteration_start_ticks);
    if (ticks > counts->iteration_ticks && state->busy_since_ticks) {
        counts->iteration_ticks = ticks;
        counts->iteration = iteration->number;
    }
    struct slot *slot = &stream->rollups.fresh;
    slot->iterations++;
    slot->max_iteration_ns = MAX(slot->max_iteration_ns, iteration->busy_ns);
    histogram_add(&stream->totals.histograms[METRIC_ITERATION], iteration->busy_ns);
    if (RARE(iteration->busy_ns > stream->notable_ns))
        stream_note_iteration(stream, iteration);
}

FOLD_INLINE void on_stretch(void *context, const struct fold *fold) {
    struct stream *stream = context;
    if (RARE(fold->state.ticks - fold->state.busy_since_ticks >= stream->threshold_ticks ||
             stream->stall.id))
        stall_finish(stream, false);
    stretch_drain(&stream->stretch, stream->totals.busy_ticks);
    // In halves that the compiler stores directly, as in fold_turn().
    char *counts = (char *)&stream->stretch.counts;
    const size_t half = sizeof stream->stretch.counts / 2;
    memset(counts, 0, half);
    memset(counts + half, 0, half);
}

static uint64_t first_operand(const struct event *event) {
    return event->operand_count ? event->operands[0] : 0;
}

static void count_loss(struct stream *stream, uint64_t event_count) {
    stream->totals.lost_events += event_count;
    stream->rollups.fresh.lost_events += event_count;
    stream->changed = true;
}

static void on_rare_event(struct stream *stream, const struct event *event) {
    const struct loop_state *state = &stream->fold.state;
    switch (event->kind) {
    case EVENT_JOB:
        totals_add_job(&stream->totals, event, state->ticks, stream->threshold_ticks);
        break;
    case EVENT_RUN:
        outside_end(stream, first_operand(event), false);
        break;
    case EVENT_RUN_END:
    case EVENT_STARTED:
        if (!state->starting && !state->busy_since_ticks)
            outside_begin(stream, first_operand(event));
        break;
    case EVENT_END:
        outside_end(stream, first_operand(event), state->depth > 0);
        stretch_cut_short(stream);
        stream->ended = true;
        break;
    case EVENT_SWITCH:
        outside_end(stream, 0, false);
        stream->switched_out = true;
        stream->next_slot = (uint32_t)first_operand(event);
        break;
    case EVENT_GAP:
        outside_end(stream, 0, true);
        count_loss(stream, first_operand(event));
        break;
    case EVENT_ALIVE:
        store_handles(event, stream->loop, stream_trace_ns(stream, state->ticks), stream->job);
        stream_limit_job(stream);
        break;
    default:
        break;
    }
}

static const struct fold_sink sink = {on_elapse, nullptr, on_span, on_iteration, on_stretch};

void stream_count_until(struct stream *stream, uint64_t to_ticks) {
    on_elapse(stream, &stream->fold, to_ticks);
}

void stream_finish_fold(struct stream *stream) {
    struct fold *fold = &stream->fold;
    if (fold->synced && stream->clock_ticks > fold->state.ticks)
        fold_elapse(fold, stream->clock_ticks - fold->state.ticks, &sink, stream);
    fold_finish(fold, &sink, stream);
}

// The fold has a state, and counting starts from it.
static void start_counting(struct stream *stream) {
    const struct loop_state *state = &stream->fold.state;
    if (!stream->begun) {
        stream->begun = true;
        stream->start_ticks = state->ticks;
        stream->clock_ticks = ns_to_ticks(stream->options.resume.end_ns);
        stream->stored_polls = state->polls;
    }
    stall_resync(stream);
    stream->clock_ticks = MAX(stream->clock_ticks, state->ticks);
    stream_pass_slots(stream, stream->clock_ticks, false);
    stream->switched_out = stream->ended = false;
    if (state->phase == PHASE_OUTSIDE && !state->starting)
        outside_begin(stream, 0);
}

static void take_sync(struct stream *stream, const struct event *event) {
    fold_sync(&stream->fold, event);
    if (stream->fold.synced)
        start_counting(stream);
}

void stream_stop_skipping(struct stream *stream) {
    if (stream->skipping && stream->fold.synced) {
        stream->skipping = false;
        stream->fold.iteration = (struct iteration){.partial = true};
        start_counting(stream);
    }
}

// Returns false if the event is new to the trace, and so must be fed in earnest.
static bool skip_event(struct stream *stream, const struct event *event, uint64_t delta_ticks) {
    static const struct fold_sink no_sink;
    struct fold *fold = &stream->fold;
    const bool syncs = !fold->synced && event->kind == EVENT_SYNC;
    const uint64_t ticks = syncs ? first_operand(event) : fold->state.ticks + delta_ticks;
    if (event->kind == EVENT_GAP) { // What follows it may have been stored too.
        fold->synced = false;
        return false;
    }
    if (ticks_to_ns(ticks) > stream->options.resume.end_ns) {
        stream_stop_skipping(stream);
        stream->skipping = false;
        return false;
    }
    if (syncs) {
        fold_sync(fold, event);
    } else if (fold->synced) {
        fold->state.ticks = ticks;
        fold_apply(fold, event, &no_sink, nullptr);
        fold->synced = event->kind != EVENT_END;
    }
    return true;
}

// While the thread ran another loop this one stood still, so the SYNC only tells the time. The
// chunk gets a pause in its place, and can go on however often the thread changes loops.
static void switch_back(struct stream *stream, const struct event *sync) {
    const struct loop_state *ours = &stream->fold.state;
    struct loop_state told;
    stream->switched_out = false;
    if (!state_from_operands(&told, sync->operands, sync->operand_count))
        return;
    if (!told.depth && !ours->depth && told.phase == ours->phase && told.polls == ours->polls &&
        told.starting == ours->starting && told.busy_since_ticks == ours->busy_since_ticks) {
        const struct event pause = {.kind = EVENT_PHASE, .argument = told.phase};
        stream_add(stream, &pause, ticks_to_ns(told.ticks));
        return;
    }
    detail_cut(&stream->detail, &stream->fold);
    fold_finish(&stream->fold, &sink, stream);
    take_sync(stream, sync);
}

// One event, for a stream that has no state or may have an old one. Returns what follows it.
static const uint32_t *feed_adrift(struct stream *stream, const uint32_t *at, const uint32_t *end,
                                   bool *switches) {
    struct event event;
    struct event_payload payload;
    uint64_t delta_ticks = 0;
    const uint32_t *next = event_decode(at, end, &event, &payload, &delta_ticks);
    if (!next)
        return end;
    if (stream->skipping && skip_event(stream, &event, delta_ticks)) {
        *switches = event.kind == EVENT_SWITCH;
        stream->next_slot = (uint32_t)first_operand(&event);
    } else if (event.kind == EVENT_SYNC) {
        (stream->fold.synced ? switch_back : take_sync)(stream, &event);
    } else if (stream->fold.synced) {
        stream->switched_out = false;
        return at;
    } else if (event.kind == EVENT_GAP) {
        count_loss(stream, first_operand(&event));
    } else if (event.kind == EVENT_SWITCH) {
        stream->next_slot = (uint32_t)first_operand(&event);
        *switches = true;
    }
    return next;
}

// The end of the whole events among the first `count` words.
static const uint32_t *whole_events(const uint32_t *at, size_t count) {
    while (count && at[count - 1] >> KIND_SHIFT <= WORD_SKIP)
        count--;
    return at + count;
}

[[gnu::noinline]] static const uint32_t *fold_any_event(struct stream *stream, const uint32_t *at,
                                                        const uint32_t *end) {
    struct fold *fold = &stream->fold;
    struct event event;
    uint64_t delta_ticks;
    at = event_decode(at, end, &event, &fold->payload, &delta_ticks);
    if (!at)
        return end;
    if (delta_ticks)
        fold_elapse(fold, delta_ticks, &sink, stream);
    fold_apply(fold, &event, &sink, stream);
    on_rare_event(stream, &event);
    if (event.kind == EVENT_END || event.kind == EVENT_GAP)
        fold_finish(fold, &sink, stream);
    return at;
}

// Unlike fold_words(), it stops after an END or a GAP too: what follows belongs in another chunk.
static const uint32_t *fold_until_break(struct stream *stream, const uint32_t *at,
                                        const uint32_t *end) {
    while (at < end) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it loses track of where `end` is.
        if (fold_common_word(&stream->fold, *at, &sink, stream)) {
            at++;
        } else {
            at = fold_any_event(stream, at, end);
            if (!stream->fold.synced || stream->switched_out)
                break;
        }
    }
    return at;
}

const uint32_t *stream_feed(struct stream *stream, const uint32_t *at, const uint32_t *end,
                            uint32_t *slot) {
    bool switches = false;
    stream->changed = true;
    while (at < end && !switches) {
        if (!stream->fold.synced || stream->switched_out || stream->skipping) {
            at = feed_adrift(stream, at, end, &switches);
            continue;
        }
        const size_t room = detail_reserve(&stream->detail, &stream->fold);
        const size_t count = MIN(room, (size_t)(end - at));
        const uint32_t *stop = whole_events(at, count);
        if (stop == at) { // No event is this long.
            at += count;
            continue;
        }
        stop = fold_until_break(stream, at, stop);
        detail_append(&stream->detail, at, (size_t)(stop - at));
        if (!stream->fold.synced)
            detail_cut(&stream->detail, &stream->fold);
        switches = stream->switched_out;
        at = stop;
    }
    if (switches && slot)
        *slot = stream->next_slot;
    return at;
}

void stream_add(struct stream *stream, const struct event *event, uint64_t time_ns) {
    uint32_t words[EVENT_MAX_WORDS];
    const uint64_t ticks = ns_to_ticks(time_ns), last_ticks = stream->fold.state.ticks;
    const uint64_t delta_ticks = stream->fold.synced && ticks > last_ticks ? ticks - last_ticks : 0;
    stream_feed(stream, words, event_encode(words, event, delta_ticks), nullptr);
}

void stream_sync(struct stream *stream, const struct loop_state *state) {
    if (stream->fold.synced && !stream->switched_out)
        return;
    uint64_t operands[EVENT_MAX_OPERANDS];
    const struct event sync = {.kind = EVENT_SYNC,
                               .operands = operands,
                               .operand_count = state_to_operands(state, operands)};
    stream_add(stream, &sync, 0);
}

void stream_lose(struct stream *stream, uint64_t event_count) {
    const struct event gap = {.kind = EVENT_GAP, .operands = &event_count, .operand_count = 1};
    stream_add(stream, &gap, 0);
}
