#include "viewer/tui/model.h"

// A collector commits about once a second.
constexpr uint64_t MAX_LIVE_SILENCE_NS = 10 * NS_PER_S;

void model_say(struct model *model, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(model->message, sizeof model->message, format, arguments);
    va_end(arguments);
}

struct window model_bounds(const struct model *model) {
    uint64_t end_ns = model->loop.end_ns;
    if (model->marks.stalls->len) { // A stall that is under way is written ahead of the totals.
        const struct stall_mark *last = stall_mark_at(&model->marks, model->marks.stalls->len - 1);
        end_ns = MAX(end_ns, last->end_ns);
    }
    // A run that began with the trace gets a ruler that begins with 0.
    return window_of(model->loop.start_ns < end_ns / 10 ? 0 : model->loop.start_ns, end_ns);
}

uint64_t model_silence_ns(const struct model *model) {
    const struct trace_info *info = trace_info(model->trace);
    return model->unix_now_ns - MIN(model->unix_now_ns, info->start_unix_ns + info->end_ns);
}

bool model_is_live(const struct model *model) {
    return !trace_info(model->trace)->complete && model_silence_ns(model) < MAX_LIVE_SILENCE_NS;
}

static uint64_t subject_centre_ns(const struct subject *subject) {
    const struct window time = subject_focus(subject);
    return time.from_ns + window_ns(time) / 2;
}

bool model_zoom(struct model *model, enum action action) {
    return window_act(&model->window, action, subject_centre_ns(&model->subject),
                      model_bounds(model));
}

void model_select(struct model *model, struct target target) {
    model->subject = subject_of(model, target, nullptr);
    model->selection++;
    const struct window time = model->subject.time;
    if (!window_touches(model->window, time.from_ns, time.to_ns))
        model->window = window_around(subject_centre_ns(&model->subject), window_ns(model->window),
                                      model_bounds(model));
}

void model_select_worst(struct model *model) {
    const struct landmarks *marks = &model->marks;
    const struct stall_mark *worst = worst_stall(marks);
    if (worst)
        model_select(model, stall_target(worst));
    else if (marks->busiest->len)
        model_select(
            model, iteration_target(g_array_index(marks->busiest, struct busy_mark, 0).iteration));
    else if (marks->last_iteration)
        model_select(model, iteration_target(marks->first_iteration));
    else
        model_select(model, (struct target){TARGET_STARTUP});
}

static void load_loop(struct model *model, int64_t id) {
    const struct loop *loop = trace_loop(model->trace, id);
    model->loop = loop ? *loop : (struct loop){.program = ""};
    landmarks_load(&model->marks, model->trace, &model->loop);
    model->edition++;
}

void model_choose_loop(struct model *model, int64_t loop) {
    load_loop(model, loop);
    model->window = model_bounds(model);
    model_select_worst(model);
}

void model_reload(struct model *model, bool let_go) {
    const struct loop *loop = trace_loop(model->trace, model->loop.id);
    if (let_go || !loop ||
        loop->pid != model->loop.pid) { // The first loop has come, or another file.
        size_t count;
        const struct loop *loops = trace_loops(model->trace, &count);
        model_choose_loop(model, count && !let_go ? loops[0].id : 0);
        return;
    }
    const bool whole = window_equal(model->window, model_bounds(model));
    const struct subject before = model->subject;
    const bool lacked_detail =
        model->marks.gaps->len &&
        gap_mark_at(&model->marks, model->marks.gaps->len - 1)->start_ns < before.time.to_ns;
    load_loop(model, loop->id);
    if (whole)
        model->window = model_bounds(model);
    model->subject = subject_of(model, before.target, nullptr);
    if (lacked_detail || !window_equal(before.time, model->subject.time) ||
        before.stall.samples != model->subject.stall.samples)
        model->selection++;
}

void model_clear(struct model *model) {
    landmarks_clear(&model->marks);
}

void model_select_stall(struct model *model, int64_t loop, int64_t stall) {
    if (loop != model->loop.id)
        model_choose_loop(model, loop);
    for (guint i = 0; i < model->marks.stalls->len; i++) {
        if (stall_mark_at(&model->marks, i)->id == stall)
            model_select(model, stall_target(stall_mark_at(&model->marks, i)));
    }
}

bool model_select_iteration(struct model *model, uint64_t number) {
    const struct landmarks *marks = &model->marks;
    if (!marks->last_iteration) {
        model_say(model, "this loop has run no iteration");
        return false;
    }
    if (number < marks->first_iteration || number > marks->last_iteration) {
        model_say(model, "there is no iteration %s: this loop has %s to %s",
                  format_count(number).text, format_count(marks->first_iteration).text,
                  format_count(marks->last_iteration).text);
        return false;
    }
    model_select(model, iteration_target(number));
    return true;
}

// Times are printed rounded, so one that was copied from a report may fall just before its stall.
static const struct stall_mark *stall_near(const struct landmarks *marks, uint64_t time_ns) {
    const guint index = first_stall_ending_after(marks, time_ns);
    const struct stall_mark *mark =
        index < marks->stalls->len ? stall_mark_at(marks, index) : nullptr;
    return mark && mark->start_ns <= time_ns + NS_PER_MS ? mark : nullptr;
}

bool model_select_time(struct model *model, uint64_t time_ns) {
    const struct landmarks *marks = &model->marks;
    const uint64_t end_ns = model_bounds(model).to_ns;
    if (time_ns > end_ns) {
        model_say(model, "%s is past this loop's end, at %s", format_moment(time_ns).text,
                  format_moment(end_ns).text);
        return false;
    }
    const struct stall_mark *mark = stall_near(marks, time_ns);
    const uint64_t number = mark ? 0 : iteration_at(model->trace, &model->loop, time_ns, true);
    if (mark)
        model_select(model, stall_target(mark));
    else if (number)
        model_select(model, iteration_target(number));
    else
        model_select(model, marks->first_iteration > 1 || model->loop.order == ORDER_BROWSER
                                ? iteration_target(marks->first_iteration)
                                : (struct target){TARGET_STARTUP});
    return true;
}

bool model_go_to(struct model *model, const char *answer) {
    g_autoptr(GString) digits = g_string_new(answer);
    g_string_replace(digits, ",", "", 0);
    guint64 number;
    if (g_ascii_string_to_unsigned(digits->str, 10, 0, UINT64_MAX, &number, nullptr))
        return model_select_iteration(model, number);
    struct error err;
    uint64_t time_ns;
    if (parse_moment(answer, &time_ns, &err) == 0)
        return model_select_time(model, time_ns);
    model_say(model, "%s", err.text);
    return false;
}

bool model_select_next_iteration(struct model *model, int direction) {
    const struct target *target = &model->subject.target;
    const bool is_iteration = target->kind == TARGET_ITERATION || target->kind == TARGET_QUIET;
    const uint64_t next =
        MAX(target->first + (target->kind != TARGET_QUIET), model->marks.first_iteration);
    return model_select_iteration(model, direction > 0 ? next : target->first - is_iteration);
}

bool model_select_next_stall(struct model *model, int direction) {
    const struct landmarks *marks = &model->marks;
    const struct subject *subject = &model->subject;
    const uint64_t from_ns = subject_focus(subject).from_ns;
    const int64_t count = marks->stalls->len, first = count - (int64_t)marks->stall_count;
    if (first == count) {
        model_say(model, "this loop has no stall");
        return false;
    }
    const bool past_own = direction > 0 && subject->has_stall;
    int64_t index =
        count_below(marks->stalls, offsetof(struct stall_mark, start_ns), from_ns + past_own);
    index = direction > 0 ? MAX(index, first) : index - 1;
    if (index < first || index >= count)
        index = direction > 0 ? first : count - 1;
    model_select(model, stall_target(stall_mark_at(marks, (guint)index)));
    model_say(model, "stall %s of %s", format_count((uint64_t)(index - first + 1)).text,
              format_count(marks->stall_count).text);
    return true;
}
