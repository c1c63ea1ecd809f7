#include "viewer/tui/stall_pane.h"

#include "common/units.h"
#include "viewer/wording.h"

enum { SIDE_BY_SIDE_COLUMNS = 76, TAB_COLUMNS = 4, MAX_NAME_COLUMNS = 28 };

void stall_pane_load(struct stall_pane *pane, struct trace *trace, const struct stall *stall) {
    stall_pane_clear(pane);
    *pane = (struct stall_pane){*stall, trace_stack(trace, stall->stack),
                                trace_source(trace, &stall->culprit, SOURCE_RADIUS),
                                stall_headline(trace, stall), stall_advice(trace, stall)};
}

void stall_pane_clear(struct stall_pane *pane) {
    g_clear_pointer(&pane->stack, g_array_unref);
    g_clear_pointer(&pane->source, g_array_unref);
    g_clear_pointer(&pane->headline, g_free);
}

static char *expand_tabs(const char *text) {
    GString *line = g_string_new(nullptr);
    for (const char *at = text; *at; at++) {
        if (*at == '\t')
            g_string_append_printf(line, "%*s", (int)(TAB_COLUMNS - line->len % TAB_COLUMNS), "");
        else
            g_string_append_c(line, *at);
    }
    return g_strchomp(g_string_free(line, FALSE));
}

// Which of `count` items comes first in `rows`, so that the one at `index` is in the middle.
static guint first_shown(guint index, guint count, int rows) {
    return (guint)MAX(0, MIN((int)index - rows / 2, (int)count - rows));
}

void draw_source(struct canvas *canvas, struct area area, const GArray *source, int64_t line) {
    if (!source->len || area.height <= 0)
        return;
    const struct source_line *lines = (const void *)source->data;
    guint marked = 0;
    while (marked + 1 < source->len && lines[marked].line < line)
        marked++;
    const guint first = first_shown(marked, source->len, area.height);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    size_t indent = SIZE_MAX;
    for (guint i = first; i < source->len && i < first + (guint)area.height; i++) {
        char *text = expand_tabs(lines[i].text);
        indent = *text ? MIN(indent, strspn(text, " ")) : indent;
        g_ptr_array_add(texts, text);
    }
    const int digits =
        snprintf(nullptr, 0, "%" G_GINT64_FORMAT, lines[first + texts->len - 1].line);
    for (guint i = 0; i < texts->len; i++) {
        const bool is_line = lines[first + i].line == line;
        const char *text = texts->pdata[i];
        struct pen pen = pen_at(canvas, area, (int)i);
        pen_printf(&pen, is_line ? INK_BAD : INK_DIM, "%s %*" G_GINT64_FORMAT "  ",
                   is_line ? ">" : " ", digits, lines[first + i].line);
        pen_text(&pen, is_line ? INK_STRONG : INK_PLAIN, *text ? text + indent : "");
    }
}

void pen_frame(struct pen *pen, const struct source_frame *frame) {
    g_autofree char *place = frame_place(frame);
    pen_printf(pen, INK_STRONG, "%s  ", frame_label(frame));
    pen_text(pen, INK_LOCATION, place);
}

void pen_stall_cause(struct pen *pen, const struct stall *stall) {
    g_autofree char *cause = stall_cause_text(stall);
    pen_text(pen, INK_PLAIN, cause);
    pen_text(pen, INK_DIM, cause && stall->request ? " · " : nullptr);
    pen_text(pen, INK_PLAIN, stall->request);
}

static void pen_stall_length(struct pen *pen, const struct stall *stall) {
    pen_printf(pen, stall->phase == PHASE_STARTUP ? INK_STRONG : INK_BAD, "%s%s %s",
               format_duration(stall->duration_ns).text, stall->ongoing ? "+" : "",
               stall->phase == PHASE_STARTUP ? "start-up"
               : stall->ongoing              ? "stall, not over"
                                             : "stall");
}

// Equal strings of a trace are one string.
static guint culprit_index(const struct stall_pane *pane) {
    for (guint i = 0; pane->stall.has_culprit && i < pane->stack->len; i++) {
        const struct source_frame *frame = &g_array_index(pane->stack, struct source_frame, i);
        if (frame->function == pane->stall.culprit.function &&
            frame->file == pane->stall.culprit.file)
            return i;
    }
    return pane->stack->len;
}

static void draw_stack(const struct stall_pane *pane, struct canvas *canvas, struct area area) {
    const bool has_stack = pane->stack->len > 0;
    const struct source_frame *frames =
        has_stack ? (const void *)pane->stack->data : &pane->stall.culprit;
    const guint count = has_stack ? pane->stack->len : pane->stall.has_culprit;
    const guint culprit = culprit_index(pane);
    const guint first = culprit < count ? first_shown(culprit, count, area.height - 1) : 0;
    const guint end = MIN(count, first + (guint)area.height);
    int name_columns = 0;
    for (guint i = first; i < end; i++) {
        const int columns = canvas_measure(frame_label(&frames[i]), canvas->ascii);
        name_columns = MAX(name_columns, MIN(columns, MIN(MAX_NAME_COLUMNS, area.width / 2)));
    }
    for (guint i = first; i < end; i++) {
        const struct source_frame *frame = i == culprit ? &pane->stall.culprit : &frames[i];
        g_autofree char *place = frame_place(frame);
        struct pen pen = pen_at(canvas, area, (int)(i - first));
        pen_text(&pen, INK_BAD, i == culprit ? "> " : "  ");
        pen_text(&pen,
                 i == culprit   ? INK_STRONG
                 : frame->users ? INK_PLAIN
                                : INK_DIM,
                 frame_label(frame));
        pen.x = MAX(pen.x, area.x + 2 + name_columns) + 2;
        pen_text(&pen, frame->users ? INK_LOCATION : INK_DIM, place);
    }
}

static int stack_rows(const struct stall_pane *pane) {
    return (int)MAX(pane->stack->len, (guint)pane->stall.has_culprit);
}

static void draw_cause(const struct stall_pane *pane, struct canvas *canvas, struct area *area) {
    const struct stall *stall = &pane->stall;
    g_autofree char *starvation = stall_starvation(stall);
    struct pen pen = pen_at(canvas, *area, 0);
    pen_stall_cause(&pen, stall);
    cut_top(area, pen.x > area->x);
    if (!stack_rows(pane) || area->height >= 7)
        draw_paragraph(canvas, area, INK_PLAIN, starvation);
    if (!stack_rows(pane))
        draw_paragraph(canvas, area, INK_DIM, stall->note ? stall->note : "No stack was sampled.");
}

void stall_pane_draw_heading(const struct stall_pane *pane, struct canvas *canvas,
                             struct area area) {
    struct pen pen = draw_rule(canvas, area);
    pen_text(&pen, INK_PLAIN, " ");
    if (pane->which)
        pen_printf(&pen, INK_PLAIN, "%s: ", pane->which);
    pen_stall_length(&pen, &pane->stall);
    // A culprit that does not fit here is in the stack below.
    g_autofree char *place = place_label(pane->stall.phase, pane->stall.queue);
    const bool fits = canvas_measure(pane->headline, canvas->ascii) + 3 <= pen.end_x - pen.x;
    pen_printf(&pen, INK_STRONG, "  %s ",
               fits || !pane->stall.has_culprit ? pane->headline : place);
}

void stall_pane_draw(const struct stall_pane *pane, struct canvas *canvas, struct area area) {
    stall_pane_draw_heading(pane, canvas, cut_top(&area, 1));
    area = inset(area);
    draw_cause(pane, canvas, &area);
    const bool wide = area.width >= SIDE_BY_SIDE_COLUMNS;
    if (!stack_rows(pane) || area.height >= (wide ? 6 : 9))
        draw_paragraph(canvas, &area, INK_GOOD, pane->advice);
    cut_top(&area, area.height >= (wide ? 7 : 12));
    struct area source = area;
    if (pane->source->len && wide) {
        area.width = area.width * 2 / 5;
        source.x += area.width + 2;
        source.width -= area.width + 2;
    } else if (pane->source->len) {
        area = cut_top(&source, MIN(stack_rows(pane), (area.height - 1) / 2));
        cut_top(&source, source.height > 3);
    }
    draw_stack(pane, canvas, area);
    draw_source(canvas, source, pane->source, pane->stall.culprit.line);
}
