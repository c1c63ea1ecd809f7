#include "viewer/tui/chrome.h"

#include "viewer/wording.h"

enum { HINT_GAP = 2 };

static void add_button(GArray *buttons, int start_x, const struct pen *pen,
                       struct command command) {
    const struct button button = {{start_x, pen->y, pen->x - start_x, 1}, command};
    g_array_append_val(buttons, button);
}

void draw_tabs(struct canvas *canvas, const struct model *model, enum screen tab, GArray *buttons) {
    static const char *const names[TAB_COUNT] = {"Timeline", "Culprits", "Pool", "Loops",
                                                 "Handles"};
    struct pen pen = {canvas, 0, 0, canvas->width};
    pen_text(&pen, INK_STRONG,
             tab == SCREEN_TOP     ? " uvtrace top "
             : canvas->width >= 72 ? " uvtrace "
                                   : "");
    for (int i = 0; tab != SCREEN_TOP && i < TAB_COUNT; i++) {
        const int start_x = pen.x;
        const bool current = i == (int)tab;
        pen_printf(&pen, current ? INK_LOCATION : INK_DIM, " %d ", i + 1);
        if (current || canvas->width >= 60)
            pen_printf(&pen, current ? INK_LOCATION : INK_PLAIN, "%s ", names[i]);
        if (current)
            canvas_select(canvas, start_x, 0, pen.x - start_x);
        add_button(buttons, start_x, &pen, (struct command){ACTION_TAB, i, 0});
    }
    const struct trace_info *info = trace_info(model->trace);
    const char *state = info->complete ? "" : model_is_live(model) ? " ● live" : " · cut short";
    g_autofree char *name = g_path_get_basename(info->path);
    const int state_columns = canvas_measure(state, canvas->ascii);
    const int state_x = MAX(canvas->width - 1 - state_columns, pen.x);
    canvas_right(canvas, pen.x + 1, 0, state_x - pen.x - 1, INK_DIM, name);
    canvas_text(canvas, state_x, 0, state_columns, model_is_live(model) ? INK_GOOD : INK_WARNING,
                state);
}

void draw_loop_summary(struct canvas *canvas, const struct model *model) {
    const struct loop *loop = &model->loop;
    const struct landmarks *marks = &model->marks;
    g_autofree char *verdict =
        marks->stall_count
            ? g_strdup_printf("%s stall%s, %s blocked", format_count(marks->stall_count).text,
                              plural(marks->stall_count), format_duration(marks->blocked_ns).text)
            : g_strdup_printf("no stall over %s",
                              format_duration(trace_info(model->trace)->stall_threshold_ns).text);
    const int verdict_x = MAX(canvas->width - 1 - (int)strlen(verdict), 0);
    canvas_text(canvas, verdict_x, 1, canvas->width, marks->stall_count ? INK_BAD : INK_GOOD,
                verdict);

    size_t count;
    const struct loop *loops = trace_loops(model->trace, &count);
    const uint64_t ran_ns = loop->end_ns - loop->start_ns;
    g_autofree char *label = loop_label(loop);
    struct pen pen = {canvas, 1, 1, verdict_x - 1};
    pen_text(&pen, INK_STRONG, label);
    if (loop->lost_events)
        pen_printf(&pen, INK_WARNING, " · %s events lost", format_count(loop->lost_events).text);
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func(g_free);
    if (count > 1)
        g_ptr_array_add(facts,
                        g_strdup_printf("loop %td of %zu",
                                        trace_loop(model->trace, loop->id) - loops + 1, count));
    g_ptr_array_add(facts, g_strdup(format_duration(ran_ns).text));
    g_ptr_array_add(facts, g_strdup_printf("%s busy", format_share(loop->busy_ns, ran_ns).text));
    g_ptr_array_add(facts, g_strdup_printf("%s iteration%s", format_count(loop->iterations).text,
                                           plural(loop->iterations)));
    for (guint i = 0; i < facts->len && pen.x + 3 + (int)strlen(facts->pdata[i]) <= pen.end_x;
         i++) {
        pen_text(&pen, INK_DIM, " · ");
        pen_text(&pen, INK_PLAIN, facts->pdata[i]);
    }
}

static bool draw_hint(struct pen *pen, struct hint hint, GArray *buttons) {
    const int start_x = pen->x;
    if (start_x + canvas_measure(hint.keys, pen->canvas->ascii) + 1 + (int)strlen(hint.label) >
        pen->end_x)
        return false;
    pen_text(pen, INK_LOCATION, hint.keys);
    pen_printf(pen, INK_PLAIN, " %s", hint.label);
    add_button(buttons, start_x, pen, (struct command){hint.action, 0, 0});
    pen->x += HINT_GAP;
    return true;
}

void draw_hints(struct canvas *canvas, const struct model *model, const struct hint *hints,
                bool searching, GArray *buttons) {
    const int y = canvas->height - 1, last_x = canvas->width - (int)strlen("? help  q quit ");
    struct pen pen = {canvas, 1, y, last_x - HINT_GAP};
    if (*model->message) {
        const bool is_long = canvas_measure(model->message, canvas->ascii) >= pen.end_x;
        pen.end_x = is_long ? canvas->width : pen.end_x;
        pen_printf(&pen, INK_STRONG, "%s  ", model->message);
        if (is_long)
            return;
    }
    if (searching)
        draw_hint(&pen, (struct hint){"n/N", "match", ACTION_NEXT}, buttons);
    for (const struct hint *hint = hints; hint->keys; hint++) {
        if (!(searching && hint->action == ACTION_NEXT) && !draw_hint(&pen, *hint, buttons))
            break;
    }
    pen = (struct pen){canvas, last_x, y, canvas->width};
    draw_hint(&pen, (struct hint){"?", "help", ACTION_HELP}, buttons);
    draw_hint(&pen, (struct hint){"q", "quit", ACTION_QUIT}, buttons);
}

// The end of a long answer stays in sight.
void draw_prompt(struct canvas *canvas, const char *question, const char *answer) {
    struct pen pen = {canvas, 1, canvas->height - 1, canvas->width - 1};
    pen_text(&pen, INK_LOCATION, question);
    while (*answer && canvas_measure(answer, canvas->ascii) > pen.end_x - pen.x)
        answer = g_utf8_next_char(answer);
    pen_text(&pen, INK_PLAIN, answer);
    canvas_select(canvas, pen.x, pen.y, 1);
}
