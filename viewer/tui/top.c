// All loops, live: those that are stuck first, then the busiest.
#include "viewer/tui/overview.h"
#include "viewer/tui/pulse.h"
#include "viewer/tui/stall_pane.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

constexpr uint64_t HISTORY_NS = 60 * NS_PER_S;

enum order { BY_BUSY, BY_LAG, BY_START, ORDER_COUNT };

struct top {
    struct view view;
    struct pulses pulses;
    enum order order;
    int64_t chosen; // The loop that the user has moved to; until then the first row is selected.
    struct loop_figures figures;
    struct stall_pane pane;
    struct axis axis;
    struct overview_column *history;
};

struct layout {
    struct area summary, list, pane;
};

static struct layout lay_out(const struct top *screen, struct area body) {
    struct layout layout;
    const int rows = screen->pulses.shown ? (int)screen->pulses.shown->len : 0;
    layout.summary = inset(cut_top(&body, 1));
    cut_top(&body, 1);
    const int spare = body.height - MAX(rows + 1, 4);
    layout.pane = cut_bottom(&body, body.height >= 14 ? CLAMP(spare, body.height / 2, 22) : 0);
    layout.list = body;
    return layout;
}

static const struct pulse *pulse_at(const struct top *screen, int64_t row) {
    const GArray *shown = screen->pulses.shown;
    return shown && row < shown->len ? &g_array_index(shown, struct pulse, row) : nullptr;
}

// In steps of 5%, so that rows do not trade places at every update.
static uint64_t rank_of(const struct pulse *pulse, enum order order) {
    if (order == BY_BUSY)
        return (uint64_t)(20.0 * (double)pulse->busy_ns / (double)MAX(pulse->elapsed_ns, 1));
    return order == BY_LAG ? pulse->p99_ns : 0;
}

static int compare_pulses(const void *left, const void *right, void *order) {
    const struct pulse *a = left, *b = right;
    if (is_stuck(a) != is_stuck(b))
        return is_stuck(b) - is_stuck(a);
    const uint64_t rank_a = rank_of(a, *(enum order *)order),
                   rank_b = rank_of(b, *(enum order *)order);
    if (rank_a != rank_b)
        return rank_a < rank_b ? 1 : -1;
    return (a->loop > b->loop) - (a->loop < b->loop);
}

static void read_selected(struct top *screen, const struct model *model,
                          const struct pulse *pulse) {
    const struct loop *loop = trace_loop(model->trace, pulse->loop);
    if (!loop)
        return;
    pulses_figures(&screen->pulses, model->trace, loop, &screen->figures);
    stall_pane_load(&screen->pane, model->trace, &pulse->stall);
    screen->pane.which = is_stuck(pulse) ? nullptr : "latest";
    const uint64_t from_ns = screen->pulses.live ? loop->end_ns - MIN(loop->end_ns, HISTORY_NS) : 0;
    screen->axis = (struct axis){window_of(MAX(from_ns, loop->start_ns), loop->end_ns), 1,
                                 MAX(model->body.width - 2, 1)};
    g_free(screen->history);
    screen->history = g_new0(struct overview_column, (size_t)screen->axis.columns);
    overview_read_rollups(model->trace, loop->id, screen->axis, screen->history);
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct top *screen = (struct top *)view;
    const bool more = pulses_work(&screen->pulses, model, deadline_ns);
    GArray *shown = screen->pulses.shown;
    if (!shown)
        return more;
    g_array_sort_with_data(shown, compare_pulses, &screen->order);
    for (guint i = 0; i < shown->len; i++) {
        if (pulse_at(screen, i)->loop == screen->chosen)
            view->list.selected = i;
    }
    list_fit(&view->list, lay_out(screen, model->body).list, shown->len);
    if (shown->len)
        read_selected(screen, model, pulse_at(screen, view->list.selected));
    return more;
}

static void draw_summary(const struct top *screen, const struct model *model, struct canvas *canvas,
                         struct area area) {
    uint64_t stuck = 0, running = 0;
    for (int64_t row = 0; row < screen->view.list.count; row++) {
        const struct loop *loop = trace_loop(model->trace, pulse_at(screen, row)->loop);
        running += loop && !loop->ended;
        stuck += loop && !loop->ended && is_stuck(pulse_at(screen, row));
    }
    struct pen pen = pen_at(canvas, area, 0);
    if (trace_info(model->trace)->complete)
        pen_text(&pen, INK_STRONG, "ENDED  ");
    else if (!screen->pulses.live)
        pen_printf(&pen, INK_WARNING, "STALE  nothing written for %s · ",
                   format_duration(model_silence_ns(model) / NS_PER_S * NS_PER_S).text);
    else if (stuck)
        pen_printf(&pen, INK_BAD, "BLOCKED  %s of ", format_count(stuck).text);
    else
        pen_text(&pen, INK_GOOD, "OK  ");
    const uint64_t count = screen->pulses.live ? running : (uint64_t)screen->view.list.count;
    pen_printf(&pen, INK_PLAIN, "%s loop%s", format_count(count).text, plural(count));
    pen_text(&pen, INK_DIM,
             screen->pulses.live ? " · figures cover the last 5 to 10 s"
                                 : " · figures cover the whole run");
    if (trace_info(model->trace)->lost_events)
        pen_printf(&pen, INK_WARNING, " · %s events lost",
                   format_count(trace_info(model->trace)->lost_events).text);
}

enum { PID, NAME, BUSY, BY_PHASE, RATE, MEDIAN, P99, POOL, STATE, COLUMN_COUNT };

static void draw_state(struct pen pen, const struct top *screen, const struct model *model,
                       const struct loop *loop, const struct pulse *pulse) {
    const struct stall *stall = &pulse->stall;
    const uint64_t now_ns = trace_info(model->trace)->end_ns;
    const uint64_t ago_ns = now_ns - MIN(now_ns, stall->start_ns + stall->duration_ns);
    if (is_stuck(pulse))
        pen_printf(&pen, INK_BAD, "%s %s ",
                   screen->pulses.live && !loop->ended ? "STUCK"
                   : loop->ended                       ? "died stuck"
                                                       : "was stuck",
                   format_duration(stall->duration_ns).text);
    else if (loop->ended)
        pen_text(&pen, INK_DIM, "ended");
    else if (pulse->has_stall && ago_ns < HISTORY_NS)
        pen_printf(&pen, INK_WARNING, "stalled %s ", format_duration(stall->duration_ns).text);
    else
        pen_text(&pen, INK_GOOD, "ok");
    g_autofree char *culprit =
        pulse->has_stall ? stall_culprit_label(model->trace, stall) : nullptr;
    if (is_stuck(pulse) || (!loop->ended && ago_ns < HISTORY_NS))
        pen_text(&pen, INK_PLAIN, culprit);
}

static void draw_row(const struct top *screen, const struct model *model, const struct table *table,
                     int y, const struct pulse *pulse) {
    const struct loop *loop = trace_loop(model->trace, pulse->loop);
    if (!loop)
        return;
    g_autofree char *label = loop_label(loop);
    table_number(table, PID, y, INK_PLAIN, loop->pid);
    table_cell(table, NAME, y, loop->ended ? INK_DIM : INK_PLAIN, label);
    table_cell(table, POOL, y, loop->jobs_in_flight ? INK_PLAIN : INK_DIM,
               format_count(loop->jobs_in_flight).text);
    draw_state(table_pen(table, STATE, y), screen, model, loop, pulse);
    if (!pulse->elapsed_ns)
        return;
    const double per_second = (double)pulse->iterations * NS_PER_S / (double)pulse->elapsed_ns;
    table_cell(table, BUSY, y, INK_PLAIN, format_share(pulse->busy_ns, pulse->elapsed_ns).text);
    draw_phase_bar(table->canvas, table->x[BY_PHASE], y, table->width[BY_PHASE], loop,
                   pulse->phase_ns, pulse->elapsed_ns);
    table_cell(table, RATE, y, INK_PLAIN, format_count((uint64_t)MIN(per_second + 0.5, 1e12)).text);
    if (!pulse->max_ns)
        return;
    table_cell(table, MEDIAN, y, INK_PLAIN, format_duration(pulse->median_ns).text);
    table_cell(table, P99, y,
               pulse->p99_ns >= trace_info(model->trace)->stall_threshold_ns ? INK_BAD : INK_PLAIN,
               format_duration(pulse->p99_ns).text);
}

static void draw_history(const struct top *screen, struct canvas *canvas, struct area area) {
    const struct axis axis = screen->axis;
    axis_draw(canvas, axis, cut_bottom(&area, 1).y, 0);
    const double column_ns = (double)window_ns(axis.window) / axis.columns;
    for (int i = 0; i < axis.columns; i++)
        draw_level(canvas, area, i, (double)screen->history[i].busy_ns / column_ns, INK_LOCATION);
}

// Where a loop is stuck comes before anything else.
static void draw_pane(const struct top *screen, const struct model *model, struct canvas *canvas,
                      struct area area) {
    const struct pulse *pulse = pulse_at(screen, screen->view.list.selected);
    const struct loop *loop = trace_loop(model->trace, pulse->loop);
    const int stall_rows = area.height >= 15 ? area.height - 9 : is_stuck(pulse) ? area.height : 0;
    if (pulse->has_stall)
        stall_pane_draw(&screen->pane, canvas, cut_bottom(&area, stall_rows));
    if (!loop || area.height < 6)
        return;
    draw_loop_heading(canvas, cut_top(&area, 1), loop);
    area = inset(area);
    draw_history(screen, canvas, cut_top(&area, area.height >= 12 ? 5 : 3));
    loop_pane_draw(&screen->figures, canvas, &area);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct top *screen = (const struct top *)view;
    const struct column columns[COLUMN_COUNT] = {
        {screen->order == BY_START ? "▾PID" : "PID", 7, true},
        {"LOOP", -4},
        {screen->order == BY_BUSY ? "▾BUSY" : "BUSY", 5, true},
        {"BY PHASE", model->body.width >= 110 ? 16 : 8, false, 72},
        {"ITER/S", 9, true, 120},
        {"LAG P50", 7, true, 100},
        {screen->order == BY_LAG ? "▾LAG P99" : "LAG P99", 8, true},
        {"POOL", 4, true, 72},
        {"STATE", -5}};
    const struct list *list = &view->list;
    struct layout layout = lay_out(screen, model->body);
    draw_summary(screen, model, canvas, layout.summary);
    if (!list->count) {
        layout.list = inset(layout.list);
        draw_paragraph(canvas, &layout.list, INK_DIM,
                       screen->pulses.shown ? "No traced loop is running." : "reading…");
        return;
    }
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++)
        draw_row(screen, model, &table, list->area.y + i, pulse_at(screen, list->top + i));
    list_draw_cursor(canvas, list, table.x[BUSY] + table.width[BUSY] + 1);
    draw_pane(screen, model, canvas, layout.pane);
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    struct top *screen = (struct top *)view;
    if (command.action == ACTION_SORT) {
        screen->order = (screen->order + 1) % ORDER_COUNT;
        return OUTCOME_DONE;
    }
    const enum list_result result = list_act(&view->list, command);
    const struct pulse *pulse = pulse_at(screen, view->list.selected);
    const bool opens = result == LIST_OPENED || command.action == ACTION_FLAME;
    if (!pulse || (result == LIST_IGNORED && !opens))
        return OUTCOME_IGNORED;
    screen->chosen = pulse->loop;
    if (!opens)
        return OUTCOME_DONE;
    model_choose_loop(model, pulse->loop);
    if (pulse->has_stall && screen->pulses.live)
        model_select_stall(model, pulse->loop, pulse->stall.id);
    return result == LIST_OPENED ? OUTCOME_TIMELINE : OUTCOME_FLAME;
}

static char *row_text_of(const struct view *view, const struct model *model, int64_t row) {
    const struct loop *loop =
        trace_loop(model->trace, pulse_at((const struct top *)view, row)->loop);
    return loop ? loop_search_text(loop) : g_strdup("");
}

static void clear(struct view *view) {
    struct top *screen = (struct top *)view;
    pulses_clear(&screen->pulses);
    stall_pane_clear(&screen->pane);
    g_free(screen->history);
}

static const struct hint hints[] = {
    {"Enter", "open in the viewer", ACTION_OPEN},
    {"f", "flame", ACTION_FLAME},
    {"s", "sort", ACTION_SORT},
    {"/", "search", ACTION_SEARCH},
    {},
};

const struct view_ops top_ops = {sizeof(struct top), hints, work, draw, act, row_text_of, clear};
