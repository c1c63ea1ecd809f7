// One iteration: its spans as nested bars on a time axis, and as a tree.
#include "viewer/tui/span_chart.h"
#include "viewer/tui/span_tree.h"
#include "viewer/tui/stall_pane.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

enum { MAX_SIBLINGS = 200, MIN_LANES = 3, MIN_LIST_ROWS = 12, MIN_PANE_ROWS = 6 };

struct iteration_view {
    struct view view;
    struct target target;
    uint64_t selection;
    struct window window;
    struct span_chart chart;
    struct span_tree tree;
    GArray *rows; // NULL until the tree has been read.
    struct stall_pane pane;
    bool surveyed; // The whole iteration has been read once, which gave the next three.
    bool crowded;  // Spans had to be merged, so the tree holds only those in the window.
    int lanes, whole_rows;
    struct window home; // The first window.
    struct span wanted; // To select once the tree has been read.
};

struct layout {
    struct area heading, ruler, chart, stall, list, pane;
};

static struct layout lay_out(const struct iteration_view *screen, const struct model *model) {
    struct area body = model->body;
    struct layout layout;
    layout.heading = cut_top(&body, 1);
    layout.ruler = inset(cut_top(&body, 1));
    layout.chart = inset(cut_top(&body, MIN(MAX(screen->lanes, MIN_LANES), body.height / 3)));
    layout.stall = inset(cut_top(&body, 1));
    cut_top(&body, 1);
    const int spare =
        body.height - MIN(screen->whole_rows + 1, MAX(MIN_LIST_ROWS, body.height / 2));
    layout.pane =
        cut_bottom(&body, model->subject.has_stall && spare >= MIN_PANE_ROWS ? MIN(spare, 14) : 0);
    layout.list = body;
    return layout;
}

static struct span_row *row_at(const struct iteration_view *screen, int64_t row) {
    return screen->rows && row < screen->rows->len
               ? &g_array_index(screen->rows, struct span_row, row)
               : nullptr;
}

static const struct span *selected_span(const struct iteration_view *screen) {
    const struct span_row *row = row_at(screen, screen->view.list.selected);
    return row ? &row->node->span : nullptr;
}

static uint64_t busy_ns(const struct span_node *node) {
    uint64_t ns = node->span.type == SPAN_WAIT ? 0 : node->total_ns;
    for (const struct span_node *child = node->children.head; child; child = child->next)
        ns -= child->span.type == SPAN_WAIT ? MIN(child->total_ns, ns) : 0;
    return ns;
}

// Down from the busiest phase, for as long as one child holds half of its parent's time.
static const struct span_node *heaviest(const struct node_list *list,
                                        const struct span_node *parent) {
    const struct span_node *best = nullptr;
    for (const struct span_node *node = list->head; node; node = node->next)
        best = !best || busy_ns(node) > busy_ns(best) ? node : best;
    if (!best || (parent && busy_ns(best) < busy_ns(parent) / 2))
        return parent;
    return heaviest(&best->children, best);
}

static void select_span(struct iteration_view *screen, const struct span *span) {
    const struct span_node *fallback = heaviest(&screen->tree.levels[0], nullptr);
    int64_t best = 0;
    int best_score = 0;
    for (guint i = 0; i < screen->rows->len; i++) {
        const struct span_node *node = row_at(screen, i)->node;
        const bool alike = span->end_ns && node->span.depth == span->depth &&
                           node->span.type == span->type && node->span.detail == span->detail;
        const int score = alike && node->span.start_ns == span->start_ns ? 3
                          : alike && node->count > 1                     ? 2
                                                                         : node == fallback;
        best = score > best_score ? i : best;
        best_score = MAX(score, best_score);
    }
    screen->view.list.count = screen->rows->len;
    list_jump(&screen->view.list, best);
}

// Where most of an iteration is one wait, the window begins on the busier side of it.
static struct window first_window(const struct iteration_view *screen, struct window whole) {
    for (guint i = 0; i < screen->rows->len; i++) {
        const struct span *span = &row_at(screen, i)->node->span;
        if (span->type != SPAN_WAIT || span->depth != 1 || span->start_ns < whole.from_ns ||
            span->end_ns > whole.to_ns || span->end_ns - span->start_ns < window_ns(whole) / 2)
            continue;
        const uint64_t before_ns = span->start_ns - whole.from_ns,
                       after_ns = whole.to_ns - span->end_ns;
        const uint64_t length_ns = MAX(before_ns, after_ns) / 7 * 8;
        return window_around(before_ns > after_ns ? whole.from_ns : whole.to_ns, length_ns, whole);
    }
    return whole;
}

static void list_rows(struct iteration_view *screen) {
    g_clear_pointer(&screen->rows, g_array_unref);
    screen->rows = span_tree_rows(&screen->tree, UINT32_MAX);
}

static void read_tree(struct iteration_view *screen, const struct model *model,
                      struct window time) {
    g_clear_pointer(&screen->rows, g_array_unref);
    span_tree_start(&screen->tree, model, time, MAX_SIBLINGS);
}

static void take_tree(struct iteration_view *screen, const struct model *model) {
    list_rows(screen);
    if (!screen->surveyed) {
        const bool untouched = window_equal(screen->window, screen->home);
        screen->surveyed = true;
        screen->crowded = screen->tree.merged;
        screen->lanes = (int)MIN(screen->tree.depth, CHART_MAX_LANES);
        screen->whole_rows = screen->crowded ? MAX_SIBLINGS : (int)screen->rows->len;
        screen->home = first_window(screen, model->subject.time);
        screen->window = untouched ? screen->home : screen->window;
    }
    screen->view.list.area = lay_out(screen, model).list;
    select_span(screen, &screen->wanted);
}

// The same iteration comes again as a live trace grows, and then the user's zoom stays.
static void begin(struct iteration_view *screen, const struct model *model) {
    const bool again =
        screen->selection && same_place(screen->target, model->subject.target) &&
        window_touches(model->subject.time, screen->window.from_ns, screen->window.to_ns);
    if (!again || window_equal(screen->window, screen->home))
        screen->window = screen->home = model->subject.time;
    if (!again)
        screen->wanted = (struct span){};
    screen->selection = model->selection;
    screen->target = model->subject.target;
    screen->surveyed = false;
    span_chart_clear(&screen->chart);
    read_tree(screen, model, model->subject.time);
    stall_pane_load(&screen->pane, model->trace, &model->subject.stall);
}

static bool work_on_tree(struct iteration_view *screen, const struct model *model,
                         uint64_t deadline_ns) {
    for (;;) {
        if (screen->surveyed && screen->crowded && !window_equal(screen->tree.time, screen->window))
            read_tree(screen, model, screen->window);
        if (screen->rows)
            return false;
        if (span_tree_work(&screen->tree, deadline_ns))
            return true;
        take_tree(screen, model);
    }
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct iteration_view *screen = (struct iteration_view *)view;
    if (screen->selection != model->selection)
        begin(screen, model);
    const bool more = work_on_tree(screen, model, deadline_ns);
    const struct layout layout = lay_out(screen, model);
    const struct axis axis = {screen->window, layout.chart.x, MAX(layout.chart.width, 1)};
    if (!screen->chart.cells || !axis_equal(screen->chart.axis, axis))
        span_chart_start(&screen->chart, model, axis);
    list_fit(&view->list, layout.list, screen->rows ? screen->rows->len : 0);
    return more || span_chart_work(&screen->chart, deadline_ns);
}

static void draw_heading(const struct model *model, struct canvas *canvas, struct area area) {
    const struct subject *subject = &model->subject;
    g_autofree char *title = subject_title(subject);
    struct pen pen = draw_rule(canvas, area);
    pen_printf(&pen, INK_STRONG, " %s ", title);
    if (!subject->summed)
        return;
    pen_printf(&pen, INK_PLAIN, "· from %s · busy %s%s ", format_moment(subject->time.from_ns).text,
               format_duration(subject->sums.busy_ns).text,
               subject->sums.partial ? " or more" : "");
    if (subject->sums.number)
        pen_printf(&pen, INK_PLAIN, "· waited %s · %s callback%s ",
                   format_duration(subject->sums.waiting_ns).text,
                   format_count(subject->sums.callbacks).text, plural(subject->sums.callbacks));
}

static void draw_stall_line(const struct iteration_view *screen, const struct model *model,
                            struct canvas *canvas, struct area area) {
    const struct axis axis = screen->chart.axis;
    const struct landmarks *marks = &model->marks;
    for (guint i = first_stall_ending_after(marks, axis.window.from_ns);
         i < marks->stalls->len && stall_mark_at(marks, i)->start_ns < axis.window.to_ns; i++) {
        const struct stall_mark *mark = stall_mark_at(marks, i);
        if (mark->startup)
            continue;
        const int first = axis_column(axis, mark->start_ns);
        const int columns = axis_last_column(axis, mark->start_ns, mark->end_ns) - first + 1;
        canvas_fill(canvas, axis.x + first, area.y, columns, INK_BAD, "━");
        canvas_printf(canvas, axis.x + first, area.y, columns, INK_BAD,
                      columns > 16 ? "! %s stall " : "!",
                      format_duration(mark->end_ns - mark->start_ns).text);
    }
}

enum { LABEL, START, TOOK, REMARK, COLUMN_COUNT };

static void draw_rows(const struct iteration_view *screen, const struct model *model,
                      struct canvas *canvas) {
    const struct column columns[COLUMN_COUNT] = {{"WHAT RAN", canvas->width < 100 ? -4 : -5},
                                                 {"AFTER", 8, true, 100},
                                                 {"TOOK", 8, true},
                                                 {"", -5, false, 60}};
    const struct list *list = &screen->view.list;
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++) {
        const struct span_row *row = row_at(screen, list->top + i);
        const struct span *span = &row->node->span;
        const int y = list->area.y + i;
        struct pen pen = table_pen(&table, LABEL, y);
        span_row_draw_label(&pen, model, row);
        if (row->node->count == 1 && span->start_ns >= model->subject.time.from_ns)
            table_cell(&table, START, y, INK_DIM,
                       format_duration(span->start_ns - model->subject.time.from_ns).text);
        table_cell(&table, TOOK, y, span->type == SPAN_WAIT ? INK_DIM : INK_PLAIN,
                   span_row_duration(row).text);
        g_autofree char *remark = span_row_remark(row);
        table_cell(&table, REMARK, y, INK_PLAIN, remark);
    }
    list_draw_cursor(canvas, list, list->area.width);
    struct area rest = inset(inset(list->area));
    cut_top(&rest, list_visible(list));
    g_autofree char *excuse = span_tree_excuse(&screen->tree, model);
    if (!list->count || screen->tree.has_gap)
        draw_paragraph(canvas, &rest, INK_DIM, excuse);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct iteration_view *screen = (const struct iteration_view *)view;
    const struct layout layout = lay_out(screen, model);
    draw_heading(model, canvas, layout.heading);
    axis_draw(canvas, screen->chart.axis, layout.ruler.y,
              MIN(model->subject.time.from_ns, screen->window.from_ns));
    span_chart_draw(&screen->chart, model, canvas, layout.chart, selected_span(screen));
    draw_stall_line(screen, model, canvas, layout.stall);
    draw_rows(screen, model, canvas);
    if (layout.pane.height)
        stall_pane_draw(&screen->pane, canvas, layout.pane);
}

static uint64_t anchor_ns(const struct iteration_view *screen) {
    const struct span *span = selected_span(screen);
    span = span ? span : &screen->wanted;
    if (!window_touches(screen->window, span->start_ns, span->end_ns))
        return UINT64_MAX;
    return (MAX(span->start_ns, screen->window.from_ns) + MIN(span->end_ns, screen->window.to_ns)) /
           2;
}

static struct window window_for(const struct span *span, const struct model *model) {
    const uint64_t length_ns = span->end_ns - span->start_ns;
    return window_around(span->start_ns + length_ns / 2, length_ns + length_ns / 8,
                         model->subject.time);
}

static enum outcome act_on_list(struct iteration_view *screen, const struct model *model,
                                struct command command) {
    const enum list_result result = list_act(&screen->view.list, command);
    const struct span *span = selected_span(screen);
    if (result == LIST_IGNORED || !span)
        return OUTCOME_IGNORED;
    screen->wanted = *span;
    if (result == LIST_OPENED)
        screen->window = window_for(span, model);
    else if (!window_touches(screen->window, span->start_ns, span->end_ns))
        screen->window =
            window_around(span->start_ns, window_ns(screen->window), model->subject.time);
    return OUTCOME_DONE;
}

static void point_at_chart(struct iteration_view *screen, const struct model *model,
                           struct command command, int lane) {
    const struct span *span = span_chart_at(&screen->chart, command.x, lane);
    if (command.action != ACTION_CLICK) {
        window_wheel(&screen->window, screen->chart.axis, command, model->subject.time);
    } else if (span && screen->rows) {
        const bool again =
            span->start_ns == screen->wanted.start_ns && span->depth == screen->wanted.depth;
        screen->wanted = *span;
        select_span(screen, span);
        if (again)
            screen->window = window_for(span, model);
    }
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    struct iteration_view *screen = (struct iteration_view *)view;
    const struct layout layout = lay_out(screen, model);
    struct span_row *row = row_at(screen, view->list.selected);
    if (is_mouse(command.action) && command.y >= layout.ruler.y && command.y <= layout.stall.y) {
        point_at_chart(screen, model, command, command.y - layout.chart.y);
    } else if (command.action == ACTION_CLICK && area_holds(layout.pane, command.x, command.y)) {
        return OUTCOME_FLAME;
    } else if (command.action == ACTION_BACK &&
               window_ns(screen->window) < window_ns(screen->home)) {
        screen->window = screen->home;
    } else if (command.action == ACTION_FOLD && row) {
        row->node->folded = !row->node->folded && row->node->children.head;
        list_rows(screen);
    } else if (!window_act(&screen->window, command.action, anchor_ns(screen),
                           model->subject.time)) {
        return act_on_list(screen, model, command);
    }
    return OUTCOME_DONE;
}

static void clear(struct view *view) {
    struct iteration_view *screen = (struct iteration_view *)view;
    span_chart_clear(&screen->chart);
    span_tree_clear(&screen->tree);
    stall_pane_clear(&screen->pane);
    g_clear_pointer(&screen->rows, g_array_unref);
}

static const struct hint hints[] = {
    {"Esc", "back", ACTION_BACK},
    {"Enter", "zoom to", ACTION_OPEN},
    {"+/-", "zoom", ACTION_ZOOM_IN},
    {"←→", "pan", ACTION_RIGHT},
    {"f", "flame", ACTION_FLAME},
    {"[ ]", "iteration", ACTION_NEXT_ITERATION},
    {"n/N", "stall", ACTION_NEXT},
    {"Space", "fold", ACTION_FOLD},
    {},
};

const struct view_ops iteration_ops = {
    sizeof(struct iteration_view), hints, work, draw, act, nullptr, clear};
