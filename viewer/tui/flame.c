// One stall: what caused it, its stacks as a flame graph, and the source of the selected frame.
#include "viewer/tui/flame_graph.h"
#include "viewer/tui/stall_pane.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

#include <time.h>

// The view's list has a row for each depth of the graph.
struct flame_view {
    struct view view;
    uint64_t selection;
    struct flame_graph graph;
    struct stall_pane pane;
    struct flame_node *selected, *zoomed; // NULL until the graph has been read.
    GArray *source;
};

struct layout {
    struct area heading, facts, graph, frame, source;
};

static struct layout lay_out(const struct flame_view *screen, const struct model *model) {
    struct area body = model->body;
    struct layout layout;
    layout.heading = cut_top(&body, 1);
    layout.facts = inset(cut_top(&body, model->subject.has_stall && body.height >= 14 ? 4 : 0));
    layout.graph = cut_top(&body, MIN(screen->graph.depth + 1, body.height * 3 / 5));
    layout.frame = cut_top(&body, 1);
    layout.source = inset(body);
    return layout;
}

static void select_node(struct flame_view *screen, struct trace *trace, struct flame_node *node) {
    if (!node)
        return;
    screen->selected = node;
    screen->view.list.selected = node->depth;
    g_clear_pointer(&screen->source, g_array_unref);
    screen->source = trace_source(trace, &node->frame, SOURCE_RADIUS);
    const struct flame_node *zoomed = screen->zoomed;
    while (zoomed->parent && node->offset_ns - zoomed->offset_ns >= zoomed->total_ns)
        zoomed = screen->zoomed = zoomed->parent;
}

// Follows the stall's own stack to its culprit; with none, the heaviest path to the user's code.
static struct flame_node *first_choice(struct flame_view *screen) {
    const struct stall *stall = &screen->pane.stall;
    struct flame_node *node = &screen->graph.root, *choice = node;
    for (guint i = screen->pane.stack->len; node && i-- > 0;) {
        node = flame_child(node, &g_array_index(screen->pane.stack, struct source_frame, i));
        if (node && stall->has_culprit && node->frame.function == stall->culprit.function &&
            node->frame.file == stall->culprit.file &&
            node->total_ns >= choice->total_ns * (choice->depth > 0))
            choice = node;
    }
    const bool found = choice->depth > 0;
    for (node = choice; !found && node->children;) {
        node = node->children->pdata[0];
        choice = node->frame.users || !choice->frame.users ? node : choice;
    }
    return choice;
}

static void begin(struct flame_view *screen, const struct model *model) {
    const struct subject *subject = &model->subject;
    screen->selection = model->selection;
    screen->selected = screen->zoomed = nullptr;
    stall_pane_load(&screen->pane, model->trace, &subject->stall);
    flame_graph_start(&screen->graph, model->loop.id, subject_focus(subject));
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct flame_view *screen = (struct flame_view *)view;
    if (screen->selection != model->selection)
        begin(screen, model);
    if (flame_graph_work(&screen->graph, model->trace, deadline_ns))
        return true;
    view->list.area = lay_out(screen, model).graph;
    view->list.count = screen->graph.depth + 1;
    if (!screen->selected) {
        screen->zoomed = &screen->graph.root;
        select_node(screen, model->trace, first_choice(screen));
        view->list.top = 0;
    }
    list_jump(&view->list, screen->selected->depth);
    return false;
}

static struct axis graph_axis(const struct flame_view *screen) {
    const struct flame_node *zoomed = screen->zoomed;
    const struct area area = inset(screen->view.list.area);
    return (struct axis){window_of(zoomed->offset_ns, zoomed->offset_ns + zoomed->total_ns), area.x,
                         MAX(area.width, 1)};
}

static enum ink node_ink(const struct flame_view *screen, const struct flame_node *node) {
    const struct stall *stall = &screen->pane.stall;
    if (stall->has_culprit && node->frame.function == stall->culprit.function &&
        node->frame.file == stall->culprit.file)
        return INK_BAD;
    return node->frame.users    ? INK_WARNING
           : node->frame.native ? phase_ink(PHASE_POLL)
                                : INK_LOCATION;
}

static void draw_node(const struct flame_view *screen, struct canvas *canvas,
                      const struct flame_node *node) {
    const struct list *list = &screen->view.list;
    const struct axis axis = graph_axis(screen);
    const uint64_t end_ns = node->offset_ns + node->total_ns;
    const int64_t row = node->depth - list->top;
    if (row < 0 || row >= list->area.height ||
        !window_touches(axis.window, node->offset_ns, end_ns))
        return;
    const bool selected = node == screen->selected;
    const int first = axis_column(axis, node->offset_ns);
    const int columns =
        (end_ns >= axis.window.to_ns ? axis.columns : axis_column(axis, end_ns)) - first;
    if (columns == 0 && !selected)
        return;
    g_autofree char *label = g_strconcat(selected ? "> " : "", frame_label(&node->frame), nullptr);
    g_autofree char *full = g_strconcat(
        label, "  ", format_share(node->total_ns, screen->graph.root.total_ns).text, nullptr);
    draw_block(canvas, axis.x + first, list->area.y + (int)row, MAX(columns, 1),
               selected ? INK_STRONG : node_ink(screen, node),
               canvas_measure(full, canvas->ascii) < columns ? full : label);
}

static void draw_graph(const struct flame_view *screen, struct canvas *canvas) {
    draw_node(screen, canvas, &screen->graph.root);
    for (guint i = 0; i < screen->graph.nodes->len; i++)
        draw_node(screen, canvas, screen->graph.nodes->pdata[i]);
    draw_node(screen, canvas, screen->selected);
    list_draw_scroll_bar(canvas, &screen->view.list);
}

static void draw_frame(const struct flame_view *screen, struct canvas *canvas,
                       struct layout layout) {
    const struct flame_node *node = screen->selected;
    struct pen pen = draw_rule(canvas, layout.frame);
    pen_text(&pen, INK_PLAIN, " ");
    pen_frame(&pen, &node->frame);
    pen_printf(&pen, INK_PLAIN, " · %s ", format_duration(node->total_ns).text);
    if (node->self_ns && node->children)
        pen_printf(&pen, INK_PLAIN, "· %s in itself ", format_duration(node->self_ns).text);
    draw_source(canvas, layout.source, screen->source, node->frame.line);
    if (!screen->source->len)
        draw_paragraph(canvas, &layout.source, INK_DIM, node->frame.file);
}

static void draw_when(struct pen *pen, const struct model *model, const struct stall *stall) {
    const time_t seconds =
        (time_t)((trace_info(model->trace)->start_unix_ns + stall->start_ns) / NS_PER_S);
    struct tm local;
    char clock[32] = "";
    if (trace_info(model->trace)->start_unix_ns && localtime_r(&seconds, &local))
        strftime(clock, sizeof clock, " (%F %T)", &local);
    pen_printf(pen, INK_DIM, "at %s%s", format_moment(stall->start_ns).text, clock);
    if (stall->has_caller) {
        pen_text(pen, INK_DIM, " · called from ");
        pen_frame(pen, &stall->caller);
    }
}

static void draw_facts(const struct flame_view *screen, const struct model *model,
                       struct canvas *canvas, struct area area) {
    const struct stall *stall = &screen->pane.stall;
    struct pen pen = pen_at(canvas, cut_top(&area, 1), 0);
    draw_when(&pen, model, stall);
    pen = pen_at(canvas, cut_top(&area, 1), 0);
    pen_stall_cause(&pen, stall);
    g_autofree char *starvation = stall_starvation(stall);
    struct area advice = cut_bottom(&area, !screen->pane.advice        ? 0
                                           : starvation || stall->note ? 1
                                                                       : 2);
    draw_paragraph(canvas, &area, INK_PLAIN, starvation);
    draw_paragraph(canvas, &area, INK_DIM, stall->note);
    draw_paragraph(canvas, &advice, INK_GOOD, screen->pane.advice);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct flame_view *screen = (const struct flame_view *)view;
    struct layout layout = lay_out(screen, model);
    const bool has_graph = screen->selected && screen->graph.depth > 0;
    if (model->subject.has_stall && screen->selected && !has_graph) {
        stall_pane_draw(&screen->pane, canvas, model->body);
        return;
    }
    g_autofree char *title = subject_title(&model->subject);
    if (model->subject.has_stall) {
        stall_pane_draw_heading(&screen->pane, canvas, layout.heading);
        draw_facts(screen, model, canvas, layout.facts);
    } else {
        draw_titled_rule(canvas, layout.heading, title);
    }
    if (has_graph) {
        draw_graph(screen, canvas);
        draw_frame(screen, canvas, layout);
    } else {
        draw_paragraph(canvas, &layout.source, INK_DIM,
                       !screen->selected ? "reading…"
                                         : "No stack was sampled here. Stacks are sampled during "
                                           "stalls, and at all times under record --profile.");
    }
}

static enum outcome click(struct flame_view *screen, struct model *model, struct command command) {
    const struct list *list = &screen->view.list;
    const struct axis axis = graph_axis(screen);
    if (!area_holds(inset(list->area), command.x, command.y))
        return OUTCOME_IGNORED;
    struct flame_node *node =
        flame_node_at(&screen->graph, (int)list->top + command.y - list->area.y,
                      axis_time_ns(axis, command.x - axis.x + 1) - 1);
    if (node == screen->selected)
        screen->zoomed = node;
    select_node(screen, model->trace, node);
    return OUTCOME_DONE;
}

static void move_to_depth(struct flame_view *screen, struct trace *trace, int64_t depth) {
    struct flame_node *node = screen->selected;
    while (node->depth > depth)
        node = node->parent;
    while (node->depth < depth && node->children)
        node = node->children->pdata[0];
    select_node(screen, trace, node);
}

static void zoom_out(struct flame_view *screen) {
    const uint64_t total_ns = screen->zoomed->total_ns;
    while (screen->zoomed->parent && screen->zoomed->total_ns == total_ns)
        screen->zoomed = screen->zoomed->parent;
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    struct flame_view *screen = (struct flame_view *)view;
    struct flame_node *root = &screen->graph.root;
    if (!screen->selected || screen->graph.depth == 0)
        return OUTCOME_IGNORED;
    const enum action action = command.action;
    if (action == ACTION_CLICK)
        return click(screen, model, command);
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        select_node(
            screen, model->trace,
            flame_neighbour(&screen->graph, screen->selected, action == ACTION_LEFT ? -1 : 1));
    else if (action == ACTION_OPEN || action == ACTION_ZOOM_IN)
        screen->zoomed = screen->selected;
    else if (action == ACTION_ZOOM_OUT)
        zoom_out(screen);
    else if (action == ACTION_ZOOM_RESET ||
             (action == ACTION_BACK && screen->zoomed->total_ns < root->total_ns))
        screen->zoomed = root;
    else if (list_act(&view->list, command) == LIST_MOVED)
        move_to_depth(screen, model->trace, view->list.selected);
    else
        return OUTCOME_IGNORED;
    return OUTCOME_DONE;
}

static void clear(struct view *view) {
    struct flame_view *screen = (struct flame_view *)view;
    flame_graph_clear(&screen->graph);
    stall_pane_clear(&screen->pane);
    g_clear_pointer(&screen->source, g_array_unref);
}

static const struct hint hints[] = {
    {"Esc", "back", ACTION_BACK},  {"↑↓←→", "frame", ACTION_DOWN}, {"Enter", "widen", ACTION_OPEN},
    {"n/N", "stall", ACTION_NEXT}, {"/", "search", ACTION_SEARCH}, {},
};

const struct view_ops flame_ops = {
    sizeof(struct flame_view), hints, work, draw, act, nullptr, clear};
