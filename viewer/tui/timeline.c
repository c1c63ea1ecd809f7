// The first screen: the overview, a row for each iteration, and a preview of the selected one.
#include "viewer/tui/overview.h"
#include "viewer/tui/span_tree.h"
#include "viewer/tui/stall_pane.h"
#include "viewer/tui/timeline_lines.h"
#include "viewer/tui/view.h"

enum { PREVIEW_SIBLINGS = 4, SPLIT_COLUMNS = 72, DURATION_COLUMNS = 8, REMARK_COLUMNS = 72 };

struct timeline {
    struct view view;
    struct timeline_rows rows;
    struct timeline_lines lines;
    struct overview overview;
    struct span_tree tree;
    struct stall_pane pane;
    int64_t loop;
    uint64_t edition, followed, previewed; // The last two are selections.
};

struct layout {
    struct area overview, list, preview, legend;
};

static struct layout lay_out(struct area body) {
    struct layout layout;
    const int height = body.height;
    layout.overview = inset(cut_top(&body, height >= 30 ? 5 : height >= 18 ? 4 : 3));
    layout.legend = cut_bottom(&body, 1);
    layout.preview = cut_bottom(&body, height >= 16 ? MIN(body.height / 2, 16) : 0);
    cut_top(&body, 1);
    layout.list = body;
    return layout;
}

static struct target selected_target(const struct timeline *timeline) {
    return timeline_row(&timeline->rows, timeline->view.list.selected);
}

static void select_row(struct timeline *timeline, struct model *model) {
    model_select(model, selected_target(timeline));
    timeline->followed = model->selection;
}

// Finds the subject's row, and unfolds or sorts the list by time if that is what it takes.
static void follow_subject(struct timeline *timeline, struct model *model, struct area area) {
    struct timeline_rows *rows = &timeline->rows;
    struct list *list = &timeline->view.list;
    const struct target target = model->subject.target;
    if (rows->by_duration && timeline_find(rows, target) < 0) {
        rows->by_duration = false;
        timeline_rows_build(rows, model);
    }
    int64_t row = timeline_find(rows, target);
    if (row >= 0 && target.kind == TARGET_ITERATION &&
        timeline_row(rows, row).kind == TARGET_QUIET && timeline_toggle(rows, model, row))
        row = timeline_find(rows, target);
    list->area = area;
    list->count = rows->count;
    list_jump(list, row >= 0 ? row : list->selected);
    timeline->followed = model->selection;
    if (rows->count && (!same_place(selected_target(timeline), target) ||
                        selected_target(timeline).last != target.last))
        select_row(timeline, model);
}

// With the last row selected, the list follows a growing trace.
static void follow_trace(struct timeline *timeline, struct model *model, struct area area) {
    const bool same_loop = timeline->loop == model->loop.id;
    const bool at_end = same_loop && timeline->followed == model->selection &&
                        timeline->rows.count > 1 && !timeline->rows.by_duration &&
                        timeline->view.list.selected == timeline->rows.count - 1;
    if (!same_loop)
        timeline_rows_clear(&timeline->rows);
    timeline_rows_build(&timeline->rows, model);
    timeline->loop = model->loop.id;
    timeline->edition = model->edition;
    if (at_end && model->subject.target.kind == TARGET_QUIET && timeline->rows.count)
        model_select(model, timeline_row(&timeline->rows, timeline->rows.count - 1));
    follow_subject(timeline, model, area);
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct timeline *timeline = (struct timeline *)view;
    const struct layout layout = lay_out(model->body);
    if (timeline->edition != model->edition)
        follow_trace(timeline, model, layout.list);
    else if (timeline->followed != model->selection)
        follow_subject(timeline, model, layout.list);
    list_fit(&view->list, layout.list, timeline->rows.count);
    if (timeline->previewed != model->selection) {
        timeline->previewed = model->selection;
        span_tree_start(&timeline->tree, model, model->subject.time, PREVIEW_SIBLINGS);
        stall_pane_load(&timeline->pane, model->trace, &model->subject.stall);
    }
    overview_follow(&timeline->overview, model, layout.overview);
    // In the order of what matters most. The spans of a quiet run may take seconds to sum.
    return timeline_lines_work(&timeline->lines, &timeline->rows, &view->list, model,
                               deadline_ns) ||
           (model->subject.target.kind != TARGET_QUIET &&
            span_tree_work(&timeline->tree, deadline_ns)) ||
           timeline_lines_refine(&timeline->lines, model, deadline_ns) ||
           overview_work(&timeline->overview, model, deadline_ns) ||
           span_tree_work(&timeline->tree, deadline_ns);
}

static void draw_spans(const struct timeline *timeline, const struct model *model,
                       struct canvas *canvas, struct area area) {
    g_autofree char *title = subject_title(&model->subject);
    draw_titled_rule(canvas, cut_top(&area, 1), title);
    area = inset(area);
    g_autoptr(GArray) rows = span_tree_rows(&timeline->tree, (uint32_t)area.height);
    struct area labels = area;
    const bool has_remarks = area.width >= REMARK_COLUMNS;
    labels.width = (has_remarks ? MIN(area.width * 3 / 5, 64) : area.width) - DURATION_COLUMNS - 1;
    for (guint i = 0; i < rows->len; i++) {
        const struct span_row *row = &g_array_index(rows, struct span_row, i);
        struct pen pen = pen_at(canvas, labels, (int)i);
        span_row_draw_label(&pen, model, row);
        canvas_right(canvas, pen.end_x + 1, pen.y, DURATION_COLUMNS,
                     row->node->span.type == SPAN_WAIT ? INK_DIM : INK_PLAIN,
                     span_row_duration(row).text);
        g_autofree char *remark = has_remarks ? span_row_remark(row) : nullptr;
        pen = (struct pen){canvas, pen.end_x + DURATION_COLUMNS + 3, pen.y, area.x + area.width};
        pen_text(&pen, INK_DIM, remark);
    }
    cut_top(&area, (int)rows->len);
    g_autofree char *excuse = span_tree_excuse(&timeline->tree, model);
    if (!rows->len || timeline->tree.has_gap)
        draw_paragraph(canvas, &area, INK_DIM, excuse);
}

static void draw_preview(const struct timeline *timeline, const struct model *model,
                         struct canvas *canvas, struct area area, int legend_y) {
    if (!model->subject.has_stall) {
        draw_spans(timeline, model, canvas, area);
    } else if (area.width < SPLIT_COLUMNS) {
        stall_pane_draw(&timeline->pane, canvas, area);
    } else {
        const int x = area.width * 2 / 5;
        draw_spans(timeline, model, canvas, (struct area){0, area.y, x, area.height});
        stall_pane_draw(&timeline->pane, canvas,
                        (struct area){x + 1, area.y, area.width - x - 1, area.height});
        for (int y = area.y; y <= legend_y; y++)
            canvas_text(canvas, x, y, 1, INK_DIM, y == area.y ? "┬" : y < legend_y ? "│" : "┴");
    }
}

static void add_to_legend(struct pen *pen, enum ink ink, const char *text) {
    if (*text && canvas_measure(text, pen->canvas->ascii) + 2 <= pen->end_x - pen->x)
        pen_printf(pen, ink, " %s ", text);
}

static void draw_legend(struct canvas *canvas, struct area area, struct legend legend,
                        const struct model *model) {
    struct pen pen = pen_at(canvas, inset(area), 0);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        g_autofree char *text = legend_text((struct legend){legend.phases & 1U << phase, 0});
        add_to_legend(&pen, phase_ink(phase), text);
    }
    for (enum fill fill = 0; fill < FILL_COUNT; fill++) {
        g_autofree char *text = legend_text((struct legend){0, legend.fills & 1U << fill});
        add_to_legend(&pen, INK_PLAIN, text);
    }
    add_to_legend(&pen, INK_BAD, model->marks.stall_count ? "! stall" : "");
    add_to_legend(&pen, INK_WARNING, model->loop.lost_events ? "× lost" : "");
    add_to_legend(&pen, INK_DIM, model->marks.gaps->len ? "╌ no detail" : "");
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct timeline *timeline = (const struct timeline *)view;
    const struct layout layout = lay_out(model->body);
    overview_draw(&timeline->overview, model, canvas, layout.overview);
    const struct legend legend = timeline_lines_draw(&timeline->lines, &view->list, model, canvas,
                                                     timeline->rows.by_duration);
    draw_rule(canvas, layout.legend);
    if (layout.preview.height)
        draw_preview(timeline, model, canvas, layout.preview, layout.legend.y);
    draw_legend(canvas, layout.legend, legend, model);
}

static enum outcome toggle(struct timeline *timeline, struct model *model) {
    const struct target target = selected_target(timeline);
    struct list *list = &timeline->view.list;
    if (!timeline_toggle(&timeline->rows, model, list->selected))
        return OUTCOME_IGNORED;
    list->count = timeline->rows.count;
    list_jump(list, timeline_find(&timeline->rows, target));
    select_row(timeline, model);
    return OUTCOME_DONE;
}

static enum outcome open_row(struct timeline *timeline, struct model *model) {
    const enum target_kind kind = selected_target(timeline).kind;
    if (kind != TARGET_QUIET && kind != TARGET_LOST)
        return OUTCOME_ITERATION;
    if (toggle(timeline, model) == OUTCOME_IGNORED)
        model_say(model, "the trace has no detail here");
    return OUTCOME_DONE;
}

static enum outcome sort(struct timeline *timeline, struct model *model) {
    timeline->rows.by_duration ^= true;
    timeline_rows_build(&timeline->rows, model);
    if (timeline->rows.by_duration && timeline->rows.count)
        model_select(model, timeline_row(&timeline->rows, 0));
    follow_subject(timeline, model, timeline->view.list.area);
    return OUTCOME_DONE;
}

static enum outcome point_at_overview(struct timeline *timeline, struct model *model,
                                      struct command command) {
    const struct axis axis = timeline->overview.axis;
    if (command.action == ACTION_CLICK)
        overview_click(&timeline->overview, model, command.x);
    else
        window_wheel(&model->window, axis, command, model_bounds(model));
    return OUTCOME_DONE;
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    struct timeline *timeline = (struct timeline *)view;
    const struct layout layout = lay_out(model->body);
    if (is_mouse(command.action) && area_holds(layout.overview, command.x, command.y))
        return point_at_overview(timeline, model, command);
    if (model_zoom(model, command.action))
        return OUTCOME_DONE;
    if (timeline->rows.count == 0)
        return OUTCOME_IGNORED;
    if (command.action == ACTION_CLICK && area_holds(layout.preview, command.x, command.y))
        return open_row(timeline, model);
    if (command.action == ACTION_SORT)
        return sort(timeline, model);
    if (command.action == ACTION_FOLD ||
        (command.action == ACTION_BACK && model->subject.target.kind != TARGET_QUIET))
        return toggle(timeline, model);
    const int64_t before = view->list.selected;
    const enum list_result result = list_act(&view->list, command);
    if (view->list.selected != before)
        select_row(timeline, model);
    return result == LIST_OPENED  ? open_row(timeline, model)
           : result == LIST_MOVED ? OUTCOME_DONE
                                  : OUTCOME_IGNORED;
}

static void clear(struct view *view) {
    struct timeline *timeline = (struct timeline *)view;
    timeline_rows_clear(&timeline->rows);
    timeline_lines_clear(&timeline->lines);
    overview_clear(&timeline->overview);
    span_tree_clear(&timeline->tree);
    stall_pane_clear(&timeline->pane);
}

static const struct hint hints[] = {
    {"Enter", "open", ACTION_OPEN},  {"n/N", "stall", ACTION_NEXT},  {"f", "flame", ACTION_FLAME},
    {"+/-", "zoom", ACTION_ZOOM_IN}, {"/", "search", ACTION_SEARCH}, {"s", "sort", ACTION_SORT},
    {":", "go to", ACTION_GO_TO},    {"←→", "pan", ACTION_RIGHT},    {},
};

const struct view_ops timeline_ops = {
    sizeof(struct timeline), hints, work, draw, act, nullptr, clear};
