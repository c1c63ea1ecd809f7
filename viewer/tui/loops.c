// Every loop in the trace, by process, and what the trace has to say about the selected one.
#include "viewer/tui/loop_pane.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

// Of a row on the screen.
struct loop_line {
    uint64_t phase_ns[PHASE_COUNT];
    uint64_t stalls, worst_ns;
};

struct loops {
    struct view view;
    int64_t followed;  // The loop that the selection was last put on.
    GHashTable *lines; // By loop id.
    uint64_t edition;
    struct loop_figures figures;
    GPtrArray *remarks;
};

static const struct loop *loop_at(const struct model *model, int64_t row) {
    size_t count;
    const struct loop *loops = trace_loops(model->trace, &count);
    return (size_t)row < count ? &loops[row] : nullptr;
}

static struct area split(struct area *body) {
    const struct area pane = cut_bottom(body, body->height >= 14 ? MIN(body->height / 2, 14) : 0);
    cut_top(body, 1);
    return pane;
}

static void read_line(struct loops *screen, struct trace *trace, const struct loop *loop) {
    if (g_hash_table_contains(screen->lines, GSIZE_TO_POINTER(loop->id)))
        return;
    struct loop_line *line = g_new0(struct loop_line, 1);
    struct totals totals;
    trace_totals(trace, loop->id, &totals);
    memcpy(line->phase_ns, totals.phase_ns, sizeof line->phase_ns);
    TRACE_ROWS (
        row, trace,
        "SELECT count(*), max(duration_ns) FROM stalls WHERE loop = ?1 AND phase != 'startup'",
        loop->id) {
        line->stalls = row_count(&row, 0);
        line->worst_ns = row_count(&row, 1);
    }
    g_hash_table_insert(screen->lines, GSIZE_TO_POINTER(loop->id), line);
}

static void read_remarks(struct loops *screen, struct trace *trace, const struct loop *loop) {
    g_clear_pointer(&screen->remarks, g_ptr_array_unref);
    screen->remarks = g_ptr_array_new_with_free_func(g_free);
    if (loop->lost_events)
        g_ptr_array_add(screen->remarks, g_strdup_printf("%s events were lost.",
                                                         format_count(loop->lost_events).text));
    TRACE_ROWS (row, trace,
                "SELECT feature || ' is off: ' || reason FROM degraded WHERE loop = ?1 "
                "UNION ALL SELECT text FROM notices LIMIT 20",
                loop->id)
        g_ptr_array_add(screen->remarks, g_strdup(row_text(&row, 0)));
}

static bool work(struct view *view, struct model *model, uint64_t) {
    struct loops *screen = (struct loops *)view;
    size_t count;
    const struct loop *loops = trace_loops(model->trace, &count);
    struct area area = model->body;
    split(&area);
    list_fit(&view->list, area, (int64_t)count);
    if (screen->followed != model->loop.id)
        list_jump(&view->list, trace_loop(model->trace, model->loop.id) - loops);
    screen->followed = model->loop.id;
    if (screen->edition != model->edition) {
        screen->edition = model->edition;
        g_clear_pointer(&screen->lines, g_hash_table_unref);
        screen->lines = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    }
    for (int i = 0; i < list_visible(&view->list); i++)
        read_line(screen, model->trace, &loops[view->list.top + i]);
    loop_figures_read(&screen->figures, model->trace, &loops[view->list.selected]);
    read_remarks(screen, model->trace, &loops[view->list.selected]);
    return false;
}

enum { ID, PID, NAME, RAN, ITERATIONS, BUSY, BY_PHASE, STALLS, WORST, COLUMN_COUNT };

static void draw_row(const struct loops *screen, const struct model *model,
                     const struct table *table, int y, const struct loop *loop) {
    const struct loop_line *line = g_hash_table_lookup(screen->lines, GSIZE_TO_POINTER(loop->id));
    const uint64_t ran_ns = loop->end_ns - loop->start_ns;
    g_autofree char *label = loop_label(loop);
    table_number(table, ID, y, INK_DIM, loop->id);
    table_number(table, PID, y, INK_PLAIN, loop->pid);
    table_cell(table, NAME, y, loop->id == model->loop.id ? INK_STRONG : INK_PLAIN, label);
    table_cell(table, RAN, y, INK_PLAIN, format_duration(ran_ns).text);
    table_cell(table, ITERATIONS, y, INK_PLAIN, format_count(loop->iterations).text);
    table_cell(table, BUSY, y, INK_PLAIN, format_share(loop->busy_ns, ran_ns).text);
    draw_phase_bar(table->canvas, table->x[BY_PHASE], y, table->width[BY_PHASE], loop,
                   line->phase_ns, ran_ns);
    table_cell(table, STALLS, y, line->stalls ? INK_BAD : INK_DIM, format_count(line->stalls).text);
    if (line->stalls)
        table_cell(table, WORST, y, INK_BAD, format_duration(line->worst_ns).text);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    static const struct column columns[COLUMN_COUNT] = {{"ID", 3, true, 60},
                                                        {"PID", 7, true},
                                                        {"LOOP", -2},
                                                        {"RAN FOR", 8, true, 100},
                                                        {"ITERATIONS", 11, true, 72},
                                                        {"BUSY", 4, true},
                                                        {"BY PHASE", -1, false, 100},
                                                        {"STALLS", 6, true},
                                                        {"WORST", 8, true, 60}};
    const struct loops *screen = (const struct loops *)view;
    const struct list *list = &view->list;
    struct area area = model->body, pane = split(&area);
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++)
        draw_row(screen, model, &table, area.y + i, loop_at(model, list->top + i));
    list_draw_cursor(canvas, list, table.width[BY_PHASE] ? table.x[BY_PHASE] - 1 : area.width);
    draw_loop_heading(canvas, cut_top(&pane, 1), loop_at(model, list->selected));
    pane = inset(pane);
    loop_pane_draw(&screen->figures, canvas, &pane);
    for (guint i = 0; i < screen->remarks->len; i++)
        draw_paragraph(canvas, &pane, INK_WARNING, screen->remarks->pdata[i]);
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    const enum list_result result = list_act(&view->list, command);
    if (result != LIST_OPENED)
        return result == LIST_MOVED ? OUTCOME_DONE : OUTCOME_IGNORED;
    if (loop_at(model, view->list.selected)->id != model->loop.id)
        model_choose_loop(model, loop_at(model, view->list.selected)->id);
    return OUTCOME_TIMELINE;
}

static char *row_text_of(const struct view *, const struct model *model, int64_t row) {
    return loop_search_text(loop_at(model, row));
}

static void clear(struct view *view) {
    struct loops *screen = (struct loops *)view;
    g_clear_pointer(&screen->lines, g_hash_table_unref);
    g_clear_pointer(&screen->remarks, g_ptr_array_unref);
}

static const struct hint hints[] = {
    {"Enter", "open this loop", ACTION_OPEN},
    {"/", "search", ACTION_SEARCH},
    {"Esc", "back", ACTION_BACK},
    {},
};

const struct view_ops loops_ops = {sizeof(struct loops), hints, work, draw, act,
                                   row_text_of,          clear};
