#include "collector/import/chrome_loop.h"

#include "collector/import/chrome_samples.h"
#include "collector/stream_live.h"
#include "common/interruption.h"

enum { SLICES_PER_UPDATE = 4096, OTHER_SITE = 0 };

struct open_slice {
    const struct slice *slice;
    uint64_t end_ns; // No later than its parent's.
    struct page_activity activity;
    const char *trigger; // Why functions are called inside it; or NULL.
    bool in_span;        // It or a parent is a span, so the phase cannot change.
};

struct page_loop {
    const struct chrome_trace *trace;
    struct stream *stream;
    struct page_sampler *sampler;
    GArray *open;
    GHashTable *sites; // By name and URL.
    uint64_t now_ns, tasks;
    int64_t stall; // The present task's, or 0.
    bool lacks_job_counts;
};

static struct open_slice *innermost(const struct page_loop *loop) {
    const guint depth = loop->open->len;
    return depth ? &g_array_index(loop->open, struct open_slice, depth - 1) : nullptr;
}

static void pass_time(struct page_loop *loop, uint64_t until_ns) {
    if (until_ns <= loop->now_ns)
        return;
    if (innermost(loop))
        page_sampler_cover(loop->sampler, loop->now_ns, until_ns, &innermost(loop)->activity);
    loop->now_ns = until_ns;
}

static void emit(struct page_loop *loop, enum event_kind kind, uint32_t argument) {
    stream_add(loop->stream, &(struct event){kind, argument}, loop->now_ns);
}

static void emit_callback(struct page_loop *loop, const char *name, const char *why,
                          const char *url) {
    g_autofree char *label = why ? g_strconcat(name, " (", why, ")", nullptr) : g_strdup(name);
    g_autofree char *key = g_strconcat(label, "\n", url, nullptr);
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(loop->sites, key));
    const uint32_t next_site = g_hash_table_size(loop->sites) + 1;
    if (site == OTHER_SITE && next_site < SITE_COUNT) {
        site = next_site;
        g_hash_table_insert(loop->sites, g_steal_pointer(&key), GUINT_TO_POINTER(site));
        stream_describe_site(loop->stream, site, &(struct site_info){CALLBACK_BROWSER, label, url});
    }
    if (site == OTHER_SITE)
        stream_describe_site(loop->stream, site, &(struct site_info){CALLBACK_BROWSER, "(others)"});
    emit(loop, EVENT_CALLBACK, callback_argument(site, PHASE_KEPT));
}

static void open_script(struct page_loop *loop, struct open_slice *open) {
    struct page_function function = *page_function_at(loop->trace->functions, open->slice->value);
    if (!*function.name)
        function.name = slice_type_of(open->slice)->label;
    emit_callback(loop, function.name, open->trigger, function.url);
    open->activity.scripts = page_sampler_call(loop->sampler, open->activity.scripts, &function);
    open->activity.browser_work = open->trigger = nullptr;
}

static bool is_span(enum slice_role role) {
    return role != SLICE_TASK && role != SLICE_TRIGGER;
}

// `open` starts as a copy of its parent.
static void apply_slice(struct page_loop *loop, struct open_slice *open) {
    const struct slice_type *type = slice_type_of(open->slice);
    const bool is_rendering = type->phase > PHASE_TASK;
    if (is_rendering && !open->in_span) {
        open->activity.phase = type->phase;
        emit(loop, EVENT_PHASE, type->phase);
    }
    if (type->role == SLICE_TRIGGER) {
        const char *event_type = page_function_at(loop->trace->functions, open->slice->value)->name;
        open->trigger = *event_type ? event_type : type->label;
    } else if (type->role == SLICE_SCRIPT) {
        open_script(loop, open);
    } else if (type->role == SLICE_WORK) {
        const bool in_script = open->activity.scripts || open->activity.queue == QUEUE_MICROTASK;
        emit_callback(loop, type->label, is_rendering && in_script ? "forced" : nullptr, "");
        open->activity.browser_work = type->label;
    } else if (type->role == SLICE_MICROTASKS) {
        emit(loop, EVENT_DRAIN, QUEUE_MICROTASK);
        open->activity.queue = QUEUE_MICROTASK;
        open->activity.scripts = nullptr;
        open->activity.browser_work = open->trigger = nullptr;
    } else if (type->role == SLICE_GC) {
        emit(loop, EVENT_GC, type->gc_kind);
        open->activity.in_gc = true;
        open->activity.browser_work = "(garbage collector)";
    }
    open->in_span |= is_span(type->role);
}

static void begin_task(struct page_loop *loop) {
    if (loop->tasks++) {
        stream_add(loop->stream, &(struct event){EVENT_ITERATION, PHASE_TASK, .leaves = true},
                   loop->now_ns);
        return;
    }
    const uint64_t ticks = MAX(loop->now_ns >> TICK_SHIFT, 1);
    stream_sync(loop->stream, &(struct loop_state){.ticks = ticks,
                                                   .busy_since_ticks = ticks,
                                                   .iteration = 1,
                                                   .iteration_start_ticks = ticks,
                                                   .phase_start_ticks = ticks,
                                                   .phase = PHASE_TASK});
}

// Whatever is in no task, as at the start of a trace, is taken for a task of its own.
static void open_slice(struct page_loop *loop, const struct slice *slice) {
    pass_time(loop, slice->start_ns);
    struct open_slice open = {
        .end_ns = SLICE_UNFINISHED,
        .activity = {PHASE_TASK, loop->trace->has_v8_events ? QUEUE_NONE : QUEUE_COUNT}};
    if (innermost(loop))
        open = *innermost(loop);
    else
        begin_task(loop);
    open.slice = slice;
    open.end_ns = MIN(open.end_ns, slice->end_ns);
    apply_slice(loop, &open);
    g_array_append_val(loop->open, open);
}

static void note_stall(void *context, const struct stall *stall, enum stall_stage) {
    ((struct page_loop *)context)->stall = stall->id;
}

static void diagnose_task(struct page_loop *loop, const struct slice *task) {
    page_sampler_end_task(loop->sampler, stream_loop_id(loop->stream), loop->stall,
                          slice_type_of(task)->role == SLICE_TASK ? task->value : SLICE_NO_VALUE);
    loop->stall = 0;
}

static void close_slice(struct page_loop *loop) {
    const struct open_slice closed = *innermost(loop);
    pass_time(loop, closed.end_ns);
    g_array_set_size(loop->open, loop->open->len - 1);
    const enum slice_role role = slice_type_of(closed.slice)->role;
    const uint64_t jobs = closed.slice->value;
    const bool has_jobs = role == SLICE_MICROTASKS && jobs != SLICE_NO_VALUE;
    loop->lacks_job_counts |= role == SLICE_MICROTASKS && !has_jobs;
    if (is_span(role))
        stream_add(loop->stream,
                   &(struct event){EVENT_LEAVE, .operand_count = has_jobs, .operands = &jobs},
                   loop->now_ns);
    const struct open_slice *parent = innermost(loop);
    if (parent && parent->activity.phase != closed.activity.phase)
        emit(loop, EVENT_PHASE, parent->activity.phase);
    if (!parent) {
        emit(loop, EVENT_WAIT, wait_argument(WAIT_UNKNOWN, true, -1));
        diagnose_task(loop, closed.slice);
    }
}

// Rounding can make neighbours overlap a little, so the slice's middle decides.
static bool holds(const struct open_slice *open, const struct slice *slice) {
    if (open->end_ns == SLICE_UNFINISHED)
        return true;
    if (slice->end_ns == SLICE_UNFINISHED)
        return slice->start_ns < open->end_ns;
    return slice->start_ns + (slice->end_ns - slice->start_ns) / 2 <= open->end_ns;
}

static int play_slices(struct page_loop *loop, struct page_player *player, const GArray *slices,
                       struct error *err) {
    for (guint i = 0; i < slices->len; i++) {
        const struct slice *slice = &g_array_index(slices, struct slice, i);
        while (innermost(loop) && !holds(innermost(loop), slice))
            close_slice(loop);
        open_slice(loop, slice);
        if (++player->slices_played % SLICES_PER_UPDATE)
            continue;
        progress_update(player->progress, player->slices_played, player->slice_count);
        if (check_interruption(err) < 0)
            return -1;
    }
    while (innermost(loop) && innermost(loop)->end_ns != SLICE_UNFINISHED)
        close_slice(loop);
    return 0;
}

static void note_what_is_missing(const struct page_loop *loop, const struct page_thread *thread) {
    if (!thread->has_tasks)
        stream_degrade(loop->stream, "tasks",
                       "recorded without the category disabled-by-default-devtools.timeline, so "
                       "each script or rendering step counts as a task");
    if (!loop->trace->has_v8_events)
        stream_degrade(
            loop->stream, "v8",
            "the trace has no events of the category v8.execute, which shows microtasks");
    if (loop->lacks_job_counts)
        stream_degrade(loop->stream, "jobs", "this version of Chrome does not count microtasks");
}

int play_page_thread(struct page_player *player, const struct page_thread *thread,
                     struct error *err) {
    const struct loop_info info = {
        {(uint64_t)thread->pid, thread->pid, 0, "chrome", thread->url, player->runtime},
        thread->tid,
        thread->role,
        .phase_order = ORDER_BROWSER,
        .queues_traced = player->trace->has_v8_events};
    struct page_loop loop = {player->trace, nullptr,
                             page_sampler_open(player->store, player->trace, thread),
                             g_array_new(false, false, sizeof(struct open_slice)),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)};
    loop.stream = stream_open(player->store, &info,
                              &(struct stream_options){.context = &loop, .on_stall = note_stall});
    const int rc = play_slices(&loop, player, thread->slices, err);
    // A task that never ended is known to have lasted only as long as the thread shows life.
    pass_time(&loop, thread->last_seen_ns);
    if (innermost(&loop)) {
        stream_advance(loop.stream, loop.now_ns);
        diagnose_task(&loop, g_array_index(loop.open, struct open_slice, 0).slice);
    }
    note_what_is_missing(&loop, thread);
    page_sampler_close(loop.sampler);
    stream_close(loop.stream, loop.now_ns);
    g_array_unref(loop.open);
    g_hash_table_unref(loop.sites);
    return rc;
}
