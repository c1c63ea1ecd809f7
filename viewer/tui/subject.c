#include "viewer/totals.h"
#include "viewer/tui/model.h"

struct target stall_target(const struct stall_mark *mark) {
    const enum target_kind kind = mark->startup        ? TARGET_STARTUP
                                  : mark->in_iteration ? TARGET_ITERATION
                                                       : TARGET_STALL;
    return (struct target){kind, mark->iteration, mark->iteration, mark->id, 0};
}

bool same_place(struct target a, struct target b) {
    return a.kind == b.kind && a.first == b.first && a.time_ns == b.time_ns &&
           (a.kind != TARGET_STALL || a.stall == b.stall);
}

static void attach_stall(const struct model *model, struct subject *subject, int64_t id) {
    if (!id)
        return;
    g_autoptr(GArray) stalls = trace_stalls(model->trace, (struct stall_filter){.id = id});
    subject->has_stall = stalls->len > 0;
    if (subject->has_stall)
        subject->stall = g_array_index(stalls, struct stall, 0);
}

static void place(struct subject *subject, uint64_t start_ns, uint64_t end_ns) {
    subject->time = window_of(start_ns, end_ns);
    subject->placed = true;
}

// All that is known of the time is the stall's, so it stands for the whole.
static void place_by_stall(struct subject *subject) {
    const struct stall *stall = &subject->stall;
    place(subject, stall->start_ns, stall->start_ns + stall->duration_ns);
    subject->sums = (struct iteration){
        .partial = stall->ongoing, .busy_ns = stall->duration_ns, .callbacks = stall->callbacks};
    subject->sums.phase_ns[stall->phase] = subject->sums.queue_ns[stall->queue] =
        stall->duration_ns;
    subject->summed = true;
}

bool slow_iteration(const struct model *model, uint64_t number, struct iteration *sums) {
    TRACE_ROWS (row, model->trace,
                "SELECT " SLOW_ITERATION_COLUMNS
                " FROM slow_iterations WHERE loop = ?1 AND number = ?2",
                model->loop.id, (int64_t)number) {
        row_iteration(&row, sums);
        return true;
    }
    return false;
}

// Only an iteration that never ended can hold a stall and not be among the slow ones. Its detail
// may be of any size, so it is not summed here.
static bool find_sums(const struct model *model, uint64_t number, struct iteration *sums) {
    if (gap_around(&model->marks, number) || longest_stall_in(&model->marks, number))
        return slow_iteration(model, number, sums);
    return trace_iteration(model->trace, model->loop.id, number, sums);
}

static void describe_iteration(const struct model *model, struct subject *subject,
                               const struct iteration *sums) {
    const struct stall_mark *longest = longest_stall_in(&model->marks, subject->target.first);
    attach_stall(model, subject,
                 subject->target.stall ? subject->target.stall
                 : longest             ? longest->id
                                       : 0);
    if (sums)
        subject->sums = *sums;
    subject->summed = sums || find_sums(model, subject->target.first, &subject->sums);
    if (subject->summed)
        place(subject, subject->sums.start_ns, subject->sums.end_ns);
    else if (subject->has_stall)
        place_by_stall(subject);
}

static void describe_startup(const struct model *model, struct subject *subject) {
    const struct landmarks *marks = &model->marks;
    if (marks->stalls->len && stall_mark_at(marks, 0)->startup)
        attach_stall(model, subject, stall_mark_at(marks, 0)->id);
    if (subject->has_stall) {
        place_by_stall(subject);
        return;
    }
    struct scan *scan = scan_open(model->trace, model->loop.id, scan_everything(), SCAN_SLICE);
    for (const struct scan_item *item;
         (item = scan_next(scan)) && item->slice.phase == PHASE_STARTUP;) {
        place(subject, subject->placed ? subject->time.from_ns : item->slice.start_ns,
              item->slice.end_ns);
        const uint64_t ns = item->slice.end_ns - item->slice.start_ns;
        subject->sums.busy_ns += ns;
        subject->sums.phase_ns[PHASE_STARTUP] += ns;
        subject->sums.queue_ns[item->slice.queue] += ns;
        subject->summed = true;
    }
    scan_close(scan);
}

// A run's neighbours are mostly slow iterations, whose times cost no scan.
static void describe_quiet(const struct model *model, struct subject *subject) {
    const struct target *target = &subject->target;
    const struct gap_mark *gap = gap_around(&model->marks, target->first);
    const guint earlier =
        count_below(model->marks.gaps, offsetof(struct gap_mark, before), target->first + 1);
    uint64_t start_ns = gap       ? gap->start_ns
                        : earlier ? gap_mark_at(&model->marks, earlier - 1)->end_ns
                                  : model->loop.start_ns;
    uint64_t end_ns = gap ? gap->end_ns : model->loop.end_ns;
    struct iteration sums;
    if (slow_iteration(model, target->first - 1, &sums))
        start_ns = sums.end_ns;
    else if (!gap && find_sums(model, target->first, &sums))
        start_ns = sums.start_ns;
    if (slow_iteration(model, target->last + 1, &sums))
        end_ns = sums.start_ns;
    else if (!gap && find_sums(model, target->last, &sums))
        end_ns = sums.end_ns;
    place(subject, start_ns, end_ns);
}

static void describe_loss(const struct model *model, struct subject *subject) {
    const guint index = count_below(model->marks.gaps, offsetof(struct gap_mark, start_ns),
                                    subject->target.time_ns);
    if (index < model->marks.gaps->len)
        place(subject, subject->target.time_ns, gap_mark_at(&model->marks, index)->end_ns);
}

struct subject subject_of(const struct model *model, struct target target,
                          const struct iteration *sums) {
    struct subject subject = {.target = target, .time = model_bounds(model)};
    switch (target.kind) {
    case TARGET_STARTUP:
        describe_startup(model, &subject);
        break;
    case TARGET_STALL:
        attach_stall(model, &subject, target.stall);
        if (subject.has_stall)
            place_by_stall(&subject);
        break;
    case TARGET_ITERATION:
        describe_iteration(model, &subject, sums);
        break;
    case TARGET_QUIET:
        describe_quiet(model, &subject);
        break;
    case TARGET_LOST:
        describe_loss(model, &subject);
        break;
    }
    return subject;
}

struct window subject_focus(const struct subject *subject) {
    const struct stall *stall = &subject->stall;
    return subject->has_stall ? window_of(stall->start_ns, stall->start_ns + stall->duration_ns)
                              : subject->time;
}

// A callback that hangs makes no more events, but the stall says how long it has been open. The
// same goes for a drain in it, unless so many jobs ran that others may have followed it unseen.
struct span span_so_far(const struct subject *subject, const struct span *span) {
    enum { FEW_JOBS = 1000 };
    const struct stall *stall = &subject->stall;
    struct span whole = *span;
    if (!span->unfinished || !subject->has_stall || !stall->ongoing || stall->site < 0)
        return whole;
    const uint64_t end_ns = stall->start_ns + stall->duration_ns;
    const bool holds_callback = span->start_ns + stall->site_ns <= end_ns + NS_PER_MS &&
                                span->end_ns + stall->site_ns + NS_PER_MS >= end_ns;
    const bool is_its_drain = span->type == SPAN_DRAIN && span->detail == stall->queue &&
                              stall->jobs[QUEUE_NEXTTICK] + stall->jobs[QUEUE_MICROTASK] < FEW_JOBS;
    if (span->type == SPAN_DRAIN ? is_its_drain : holds_callback && span->depth <= 1)
        whole.end_ns = MAX(span->end_ns, end_ns);
    return whole;
}

char *subject_title(const struct subject *subject) {
    const struct target *target = &subject->target;
    switch (target->kind) {
    case TARGET_STARTUP:
        return g_strdup("start-up");
    case TARGET_STALL:
        return g_strdup("between iterations");
    case TARGET_LOST:
        return g_strdup("lost events");
    default:
        break;
    }
    if (target->first == target->last)
        return g_strdup_printf("iteration %s", format_count(target->first).text);
    return g_strdup_printf("iterations %s to %s", format_count(target->first).text,
                           format_count(target->last).text);
}
