// Stalls by culprit: where, why, the source, and what to do.
#include "common/units.h"
#include "viewer/bar.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

enum {
    INDENT = 26,
    METER_COLUMNS = INDENT - 3,
    MAX_DETAILED = 5,
    MAX_LISTED = 12,
    MAX_IN_SUMMARY = 3,
    MAX_CALLERS = 3,
    MAX_FRAMES = 16,
    SOURCE_RADIUS = 1,
};

static void put_frame(struct page *page, const char *separator, enum ink ink,
                      const struct source_frame *frame) {
    g_autofree char *place = frame_place(frame);
    page_phrase(page, INDENT, separator, ink, "%s", frame_label(frame));
    if (place)
        page_phrase(page, INDENT, "  ", INK_LOCATION, "%s", place);
}

static void put_headline(struct page *page, struct trace *trace, const struct stall *stall) {
    g_autofree char *place = place_label(stall->phase, stall->queue);
    g_autofree char *callback = stall_culprit_label(trace, stall);
    page_prose(page, INDENT, phase_ink(stall->phase), "%s", place);
    if (stall->has_culprit)
        put_frame(page, " > ", INK_STRONG, &stall->culprit);
    else if (callback)
        page_phrase(page, INDENT, " > ", INK_STRONG, "%s", callback);
    page_end_line(page);
}

static void print_heading(struct page *page) {
    page_gap(page);
    page_put(page, INK_HEADING, "   TOTAL  STALLS   WORST  PHASE > QUEUE > FUNCTION");
    page_end_line(page);
}

static void print_figures(struct page *page, struct trace *trace,
                          const struct culprit_group *group) {
    page_right(page, 8, INK_STRONG, format_duration(group->total_ns).text);
    page_right(page, 8, INK_PLAIN, format_count(group->count).text);
    page_right(page, 8, INK_BAD, format_duration(group->worst->duration_ns).text);
    put_headline(page, trace, group->worst);
}

static void print_sentence(struct page *page, enum ink ink, const char *text) {
    if (!text || !*text)
        return;
    page_prose(page, INDENT, ink, "%c%s%s", g_ascii_toupper(*text), text + 1,
               g_str_has_suffix(text, ".") ? "" : ".");
    page_end_line(page);
}

static void print_cause(struct page *page, const struct stall *stall) {
    g_autofree char *cause = stall_cause_text(stall);
    if (cause)
        page_phrase(page, INDENT, " · ", INK_PLAIN, "%s", cause);
    if (stall->request)
        page_phrase(page, INDENT, " · ", INK_STRONG, "%s", stall->request);
    page_end_line(page);
}

static void print_moment(struct page *page, const struct findings *findings,
                         const struct culprit_group *group) {
    const struct stall *stall = group->worst;
    const struct loop *loop = trace_loop(findings->trace, stall->loop);
    g_autofree char *label = loop_label(loop);
    page_phrase(page, INDENT, "", INK_DIM, "%sat %s", group->count > 1 ? "worst " : "",
                format_duration(stall->start_ns).text);
    if (stall->iteration)
        page_phrase(page, INDENT, " · ", INK_DIM, "iteration %s",
                    format_count(stall->iteration).text);
    if (stall->has_culprit && stall->share > 0)
        page_phrase(page, INDENT, " · ", INK_DIM, "%.0f%% in this function", stall->share * 100);
    enum { ENOUGH_SAMPLES = 5 };
    if (stall->has_culprit && stall->samples < ENOUGH_SAMPLES)
        page_phrase(page, INDENT, " · ", INK_DIM, "from only %s sample%s",
                    format_count(stall->samples).text, plural(stall->samples));
    if (findings->loops->len > 1)
        page_phrase(page, INDENT, " · ", INK_DIM, "loop %" G_GINT64_FORMAT " (%s)", loop->id,
                    label);
    page_end_line(page);
}

// The application's own callers; for a dependency's culprit, the nearest of them.
static void print_callers(struct page *page, struct trace *trace, const struct stall *stall) {
    if (stall->has_caller) {
        page_prose(page, INDENT, INK_DIM, "called from");
        put_frame(page, " ", INK_PLAIN, &stall->caller);
        page_end_line(page);
        return;
    }
    g_autoptr(GArray) stack = trace_stack(trace, stall->stack);
    const struct source_frame *previous = nullptr;
    for (guint i = 0, shown = 0; stall->has_culprit && i < stack->len && shown < MAX_CALLERS; i++) {
        const struct source_frame *frame = &g_array_index(stack, struct source_frame, i);
        const struct source_frame *other = previous ? previous : &stall->culprit;
        const bool same = frame->function == other->function && frame->file == other->file;
        if (!previous && same)
            previous = frame;
        if (!previous || same || !frame->users || frame->in_dependency)
            continue;
        if (!shown++)
            page_prose(page, INDENT, INK_DIM, "called from");
        g_autofree char *place = frame_place(frame);
        page_phrase(page, INDENT, shown == 1 ? " " : " < ", INK_DIM, "%s%s%s", frame_label(frame),
                    place ? " " : "", place ? place : "");
        previous = frame;
    }
    page_end_line(page);
}

static char *expand_tabs(const char *text) {
    GString *expanded = g_string_new(text);
    g_string_truncate(expanded, MIN(expanded->len, 1000));
    g_string_replace(expanded, "\t", "  ", 0);
    return g_strchomp(g_string_free(expanded, FALSE));
}

static void print_source(struct page *page, struct trace *trace, const struct source_frame *frame) {
    g_autoptr(GArray) lines = trace_source(trace, frame, SOURCE_RADIUS);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    size_t margin = SIZE_MAX;
    for (guint i = 0; i < lines->len; i++) {
        char *text = expand_tabs(g_array_index(lines, struct source_line, i).text);
        g_ptr_array_add(texts, text);
        margin = *text ? MIN(margin, strspn(text, " ")) : margin;
    }
    for (guint i = 0; i < lines->len; i++) {
        const int64_t line = g_array_index(lines, struct source_line, i).line;
        const char *text = g_ptr_array_index(texts, i);
        const bool marked = line == frame->line;
        g_autofree char *number = g_strdup_printf("%s%" G_GINT64_FORMAT, marked ? "> " : "", line);
        if (!*text)
            continue;
        page_right(page, INDENT - 3, marked ? INK_BAD : INK_DIM, number);
        page_put(page, INK_DIM, " │ ");
        page_put(page, marked ? INK_STRONG : INK_DIM, "%s", text + margin);
        page_end_line(page);
    }
}

static void print_explanation(struct page *page, struct trace *trace, const struct stall *stall,
                              bool ongoing) {
    g_autofree char *starvation = stall_starvation(stall);
    print_sentence(page, INK_PLAIN, starvation);
    if (ongoing)
        print_sentence(page, INK_BAD,
                       trace_info(trace)->complete ? "Ongoing: the loop never came back"
                                                   : "Ongoing: the loop has not come back yet");
    print_source(page, trace, &stall->culprit);
    print_sentence(page, INK_WARNING, stall->note);
    print_sentence(page, INK_GOOD, stall_advice(trace, stall));
}

static void print_group(struct page *page, const struct findings *findings,
                        const struct culprit_group *group) {
    const struct culprit_group *top = &g_array_index(findings->groups, struct culprit_group, 0);
    print_figures(page, findings->trace, group);
    meter_draw(page->line, 1, 0, METER_COLUMNS, phase_ink(group->worst->phase), group->total_ns,
               top->total_ns);
    print_cause(page, group->worst);
    print_moment(page, findings, group);
    print_callers(page, findings->trace, group->worst);
    print_explanation(page, findings->trace, group->worst, group->ongoing);
    page_gap(page);
}

void print_culprits(struct page *page, const struct findings *findings) {
    const guint count = findings->groups->len;
    const guint listed = MIN(count, findings_limit(findings, MAX_LISTED));
    if (count)
        print_heading(page);
    for (guint i = 0; i < listed; i++) {
        const struct culprit_group *group =
            &g_array_index(findings->groups, struct culprit_group, i);
        if (i < findings_limit(findings, MAX_DETAILED) || group->ongoing)
            print_group(page, findings, group);
        else
            print_figures(page, findings->trace, group);
    }
    print_left_out(page, INDENT, listed, count, "culprit");
}

void print_culprits_briefly(struct page *page, const struct findings *findings) {
    for (guint i = 0; i < MIN(findings->groups->len, MAX_IN_SUMMARY); i++) {
        const struct culprit_group *group =
            &g_array_index(findings->groups, struct culprit_group, i);
        g_autofree char *headline = stall_headline(findings->trace, group->worst);
        g_autofree char *place = frame_place(&group->worst->culprit);
        g_autofree char *cause = stall_cause_text(group->worst);
        page_right(page, 7, INK_BAD, format_duration(group->total_ns).text);
        const int indent = page->x + 2;
        page_prose(page, indent, INK_PLAIN, "%s", headline);
        if (place)
            page_phrase(page, indent, "  ", INK_LOCATION, "%s", place);
        if (cause)
            page_phrase(page, indent, "  ", INK_PLAIN, "%s", cause);
        if (group->worst->request)
            page_phrase(page, indent, "  ", INK_PLAIN, "%s", group->worst->request);
        if (group->ongoing)
            page_phrase(page, indent, "  ", INK_BAD, "ongoing");
        page_end_line(page);
    }
}

static void print_stack(struct page *page, const struct findings *findings,
                        const struct stall *stall) {
    g_autoptr(GArray) stack = trace_stack(findings->trace, stall->stack);
    const guint shown = MIN(stack->len, findings_limit(findings, MAX_FRAMES));
    for (guint i = 0; i < shown; i++) {
        const struct source_frame *frame = &g_array_index(stack, struct source_frame, i);
        page_right(page, INDENT - 2, INK_DIM, i ? "from" : "in");
        put_frame(page, "", frame->users ? INK_PLAIN : INK_DIM, frame);
        page_end_line(page);
    }
    print_left_out(page, INDENT, shown, stack->len, "frame");
}

void print_stall_in_full(struct page *page, const struct findings *findings,
                         const struct stall *stall) {
    page_gap(page);
    page_put(page, INK_BAD, "%s of %s", stall->phase == PHASE_STARTUP ? "START-UP" : "STALL",
             format_duration(stall->duration_ns).text);
    put_headline(page, findings->trace, stall);
    print_cause(page, stall);
    print_explanation(page, findings->trace, stall, stall->ongoing);
    print_stack(page, findings, stall);
}
