#include "viewer/explain/story.h"

#include "common/units.h"
#include "schemas/names.h"

#include <uv.h>

// A wait this long is worth telling, even if nothing of the program's follows it.
constexpr uint64_t NOTABLE_WAIT_NS = 50 * NS_PER_MS;
constexpr uint64_t NOTABLE_BLOCKER_NS = NS_PER_MS;

struct step *story_top(const struct story *story) {
    return story->open->pdata[story->open->len - 1];
}

void story_open(struct story *story, struct step *step) {
    step->start_ns = story->now_ns;
    g_ptr_array_add(story->open, step);
}

// A phase gets its name when it ends.
struct step *story_parent(struct story *story) {
    if (story_top(story)->type <= STEP_ITERATION)
        story_open(story, step_new(STEP_PHASE, WEIGHT_HOUSEKEEPING));
    return story_top(story);
}

static void remember_blocker(struct story *story, const struct step *step) {
    const bool is_work = step->type >= STEP_CALLBACK && step->type <= STEP_TASK;
    if (is_work && step->end_ns >= step->start_ns + NOTABLE_BLOCKER_NS)
        story->blockers[story->blocker_count++ % RECENT_BLOCKERS] =
            (struct blocker){step->type, step->detail, step->task.id, step->start_ns, step->end_ns};
}

// The earliest that covers half of the lateness. Inner steps end first, so it is the most exact.
void story_find_blocker(struct story *story, struct step *timer, uint64_t due_ns) {
    const size_t count = story->blocker_count;
    if (story->now_ns < due_ns + NOTABLE_BLOCKER_NS)
        return;
    for (size_t i = count - MIN(count, RECENT_BLOCKERS); i < count; i++) {
        const struct blocker *blocker = &story->blockers[i % RECENT_BLOCKERS];
        if (blocker->end_ns >= MAX(blocker->start_ns, due_ns) + (story->now_ns - due_ns) / 2) {
            step_timing(timer)->blocker = *blocker;
            return;
        }
    }
}

// Node's native callbacks only carry its tasks, which then stand directly in their phase.
static bool is_carrier(const struct story *story, const struct step *step) {
    if (step->type != STEP_CALLBACK || !story_is_node(story) || story->tree.all)
        return false;
    for (const struct step *child = step_first(step); child; child = step_next(child)) {
        if (child->type >= STEP_QUEUES && child->type <= STEP_THROWS)
            return false;
    }
    return true;
}

static void dissolve(struct story *story, struct step *step) {
    for (GList *link; (link = g_queue_pop_head_link(&step->children));) {
        story->tree.rows--;
        tree_add(&story->tree, story_top(story), link->data);
    }
    step_free(step);
}

void story_close(struct story *story) {
    struct step *step = g_ptr_array_steal_index(story->open, story->open->len - 1);
    step->end_ns = story->now_ns;
    remember_blocker(story, step);
    if (is_carrier(story, step))
        dissolve(story, step);
    else
        tree_add(&story->tree, story_top(story), step);
}

// Closes what is open inside the innermost step of a type, and returns that; NULL if none is open.
static struct step *unwind_to(struct story *story, enum step_type type) {
    guint depth = story->open->len;
    while (depth && ((struct step *)story->open->pdata[depth - 1])->type != type)
        depth--;
    while (depth && story->open->len > depth)
        story_close(story);
    return depth ? story_top(story) : nullptr;
}

static void open_callback(struct story *story, const struct event *event) {
    story_parent(story);
    struct step *step = step_new(STEP_CALLBACK, WEIGHT_HOUSEKEEPING);
    step->detail = event->argument % SITE_COUNT;
    if (!story_is_node(story)) {
        const struct site *site = trace_site(story->trace, story->loop->id, step->detail);
        step->place = site->module
                          ? story_native_place(story, site->module, &site->module_offset, 1)
                          : nullptr;
        if (!site->module || !strstr(site->module, "/libuv."))
            step->weight = WEIGHT_MATTERS;
        const uint64_t late_ns = event->operand_count ? event->operands[0] * NS_PER_US : 0;
        story_find_blocker(story, step, story->now_ns - MIN(late_ns, story->now_ns));
    }
    if (story->has_job) {
        step_timing(step)->has_job = true;
        step->timing->job = story->job;
        story->has_job = false;
    }
    story_open(story, step);
}

static void open_span(struct story *story, enum event_kind kind) {
    if (kind == EVENT_DRAIN && story_top(story)->type == STEP_SCRIPT)
        story_close(story);
    const bool in_script = story_parent(story)->type == STEP_PHASE && story->end == END_NEVER_RAN;
    if (kind == EVENT_NESTED_RUN && in_script && story_is_node(story)) // It begins with execSync.
        story_open(story, step_new(STEP_SCRIPT, WEIGHT_HOUSEKEEPING));
    const enum step_type type = kind == EVENT_DRAIN  ? STEP_DRAIN
                                : kind == EVENT_WAIT ? STEP_WAIT
                                                     : STEP_NESTED_RUN;
    story_open(story, step_new(type, WEIGHT_HOUSEKEEPING));
}

static bool in_nested_run(const struct story *story) {
    for (guint i = 0; i < story->open->len; i++) {
        if (((struct step *)story->open->pdata[i])->type == STEP_NESTED_RUN)
            return true;
    }
    return false;
}

// The program's timer that set a wait's timeout; 0 if none is known to have. libuv counted from its
// latest look at the clock, some time since the loop last woke, and in whole milliseconds.
static uint64_t timer_behind(const struct story *story, const struct span *wait) {
    enum { SEARCHED_HOLDERS = 64 };
    GHashTableIter holders;
    g_hash_table_iter_init(&holders, story->holders);
    const uint64_t timeout_ns = (uint64_t)wait->value * NS_PER_MS;
    const struct task *found = nullptr;
    gpointer value;
    for (int i = 0; i < SEARCHED_HOLDERS && g_hash_table_iter_next(&holders, nullptr, &value);
         i++) {
        const struct task *task = value;
        if (task->due_ns && task->due_ns <= wait->start_ns + timeout_ns &&
            task->due_ns + NS_PER_MS >= story->woke_ns + timeout_ns &&
            (!found || task->due_ns < found->due_ns ||
             (task->due_ns == found->due_ns && task->id < found->id)))
            found = task;
    }
    return found ? found->id : 0;
}

static void weigh_wait(struct story *story, struct step *wait, const struct span *span) {
    const uint64_t waited_ns = span->end_ns - span->start_ns;
    const bool ran_out = span->value > 0 && !span->count && span->detail == WAIT_TIMER;
    if (in_nested_run(story))
        return;
    wait->waiting_ns = span->value ? waited_ns : 0;
    wait->for_unreferenced = !story->timer_holds;
    if (span->value > 0)
        wait->task.id = timer_behind(story, span);
    story->woke_ns = span->end_ns;
    // Before libuv 1.45, the timer that a wait was for runs in the next iteration.
    wait->weight = span->unfinished || waited_ns >= NOTABLE_WAIT_NS ||
                           (ran_out && story->loop->order == ORDER_TIMERS_FIRST)
                       ? WEIGHT_MATTERS
                       : WEIGHT_CONTEXT;
    if (span->unfinished)
        story->end = END_WAITING;
}

// Shows the phases that ran nothing between the latest one and `next`, or else the end.
static void add_empty_phases(struct story *story, struct step *iteration, enum phase next) {
    size_t count, at = 0;
    const enum phase *order = phases_in_order(story->loop->order, &count);
    for (const struct step *phase = step_first(iteration); phase; phase = step_next(phase)) {
        for (size_t i = at; i < count && (phase->detail != PHASE_TIMERS || i == at); i++)
            at = order[i] == phase->detail ? i + 1 : at;
    }
    size_t end = at;
    while (end < count && order[end] != next)
        end++;
    const bool out_of_turn = next == PHASE_TIMERS ? !at && iteration->count == 1 : end == count;
    for (; at < end && (next == PHASE_OUTSIDE || !out_of_turn); at++) {
        struct step *empty = step_new(STEP_PHASE, WEIGHT_MATTERS);
        empty->detail = order[at];
        tree_add(&story->tree, iteration, empty);
    }
}

static void close_phase(struct story *story, const struct span *span) {
    races_phase_ended(&story->races, span->phase);
    struct step *phase = unwind_to(story, STEP_PHASE);
    if (!phase)
        return;
    phase->detail = span->phase;
    struct step *parent = story->open->pdata[story->open->len - 2];
    if (story->tree.all && parent->type == STEP_ITERATION)
        add_empty_phases(story, parent, span->phase);
    story_close(story);
}

static void close_span(struct story *story, const struct span *span) {
    static const enum step_type types[] = {[SPAN_WAIT] = STEP_WAIT,
                                           [SPAN_CALLBACK] = STEP_CALLBACK,
                                           [SPAN_DRAIN] = STEP_DRAIN,
                                           [SPAN_NESTED_RUN] = STEP_NESTED_RUN};
    struct step *step = unwind_to(story, types[span->type]);
    if (!step)
        return;
    step->detail = span->detail;
    step->count = span->count;
    step->value = span->value;
    step->unfinished = span->unfinished;
    if (span->type == SPAN_WAIT)
        weigh_wait(story, step, span);
    if (span->type == SPAN_NESTED_RUN && span->end_ns - span->start_ns >= NOTABLE_BLOCKER_NS)
        step->weight = WEIGHT_MATTERS;
    story_close(story);
}

static void close_iteration(struct story *story, bool whole) {
    struct step *iteration = whole && story->tree.all ? unwind_to(story, STEP_ITERATION) : nullptr;
    if (iteration)
        add_empty_phases(story, iteration, PHASE_OUTSIDE);
    unwind_to(story, STEP_ROOT);
}

static bool has_timer(const struct event *alive) {
    for (uint32_t at = 1; at + ALIVE_OPERANDS <= alive->operand_count; at += ALIVE_OPERANDS) {
        if (alive->operands[at + ALIVE_TYPE] == UV_TIMER)
            return true;
    }
    return false;
}

static void note_progress(struct story *story, enum loop_end end) {
    if (!story->tearing_down && story->end != END_EXIT_CALLED && story->end != END_UNCAUGHT)
        story->end = end;
}

static void take_event(struct story *story, const struct scan_event *item) {
    const struct event *event = &item->event;
    if (event->kind == EVENT_NOTE) {
        story_take_note(story, event);
    } else if (event->kind == EVENT_CALLBACK) {
        open_callback(story, event);
    } else if (event->kind == EVENT_WAIT || event->kind == EVENT_DRAIN ||
               event->kind == EVENT_NESTED_RUN) {
        open_span(story, event->kind);
    } else if (event->kind == EVENT_ITERATION && !item->depth) {
        close_iteration(story, true);
        // An iteration is stamped at its first callback or wait, which is after that look.
        races_timers_checked(&story->races, story->previous_event_ns, story->noting_ns);
        story_open(story, step_new(STEP_ITERATION, WEIGHT_HOUSEKEEPING));
        story_top(story)->count = story->iteration = item->iteration;
        note_progress(story, END_RUNNING);
    } else if (event->kind == EVENT_ALIVE) {
        story->timer_holds = has_timer(event);
    } else if (event->kind == EVENT_RUN) {
        story->woke_ns = story->now_ns;
        story->tearing_down = story_is_node(story) && event->argument % (RUN_MODE_MASK + 1);
    } else if (event->kind == EVENT_RUN_END) {
        close_iteration(story, true);
        note_progress(story, event->argument ? END_RETURNED_ALIVE : END_NOTHING_LEFT);
    }
}

static void take_gap(struct story *story, const struct scan_gap *gap) {
    close_iteration(story, false);
    struct step *step = step_new(STEP_GAP, WEIGHT_MATTERS);
    step->count = gap->lost_events;
    step->start_ns = gap->start_ns;
    step->end_ns = gap->end_ns;
    tree_add(&story->tree, story->tree.root, step);
    g_hash_table_remove_all(story->holders);
    races_forget(&story->races);
    story->end = END_UNKNOWN;
}

static void take_item(struct story *story, const struct scan_item *item) {
    if (item->type == SCAN_EVENT) {
        story->now_ns = item->event.time_ns;
        take_event(story, &item->event);
        story->previous_event_ns = story->now_ns;
    } else if (item->type == SCAN_SPAN) {
        story->now_ns = item->span.end_ns;
        if (item->span.type == SPAN_PHASE)
            close_phase(story, &item->span);
        else if (item->span.type != SPAN_GC)
            close_span(story, &item->span);
    } else if (item->type == SCAN_JOB) {
        story->has_job = true;
        story->job = item->job;
    } else {
        take_gap(story, &item->gap);
    }
}

struct story *story_read(struct trace *trace, const struct loop *loop,
                         const struct explain_options *options) {
    struct story *story = g_new(struct story, 1);
    *story = (struct story){
        .trace = trace,
        .loop = loop,
        .finder = &options->finder,
        .tree = {step_new(STEP_ROOT, WEIGHT_HOUSEKEEPING), options->all, options->row_limit},
        .holders = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free),
        .first_lines = g_ptr_array_new_with_free_func(g_free),
        .unfollowed_from = UINT64_MAX,
        .open = g_ptr_array_new(),
        .places = g_ptr_array_new_with_free_func(g_free),
        .native_places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .strings = g_string_chunk_new(4096),
    };
    story_open(story, story->tree.root);
    struct scan *scan =
        scan_open(trace, loop->id, scan_everything(), SCAN_EVENT | SCAN_SPAN | SCAN_JOB | SCAN_GAP);
    for (const struct scan_item *item; (item = scan_next(scan));)
        take_item(story, item);
    scan_close(scan);
    close_iteration(story, false);
    return story;
}

void story_free(struct story *story) {
    step_free(story->tree.root);
    g_hash_table_unref(story->holders);
    g_ptr_array_unref(story->first_lines);
    g_ptr_array_unref(story->open);
    g_ptr_array_unref(story->places);
    g_hash_table_unref(story->native_places);
    g_string_chunk_free(story->strings);
    g_free(story);
}
