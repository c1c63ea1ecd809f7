// The thread pool: the depth of its queue, a lane for each thread, and totals by kind of job.
#include "viewer/tui/overview.h"
#include "viewer/tui/pool_lanes.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

#include <math.h>

enum { LABEL_COLUMNS = 10 };

struct job_total {
    char *label;
    enum job_kind kind;
    uint64_t jobs, timed, wait_ns, max_wait_ns, run_ns, max_run_ns;
};

struct pool {
    struct view view;
    uint64_t edition;
    struct pool_lanes lanes;
    GArray *totals;
};

struct layout {
    struct area queue, lanes, marks, ruler, list;
};

static struct layout lay_out(const struct pool *screen, struct area body) {
    struct layout layout;
    const int threads = MAX(__builtin_popcountll(screen->lanes.lane_bits), 4);
    cut_top(&body, 1);
    layout.queue = cut_top(&body, body.height >= 26 ? 5 : body.height >= 14 ? 3 : 1);
    cut_top(&body, body.height >= 16);
    layout.lanes = cut_top(&body, MIN(threads, body.height - 6));
    layout.marks = cut_top(&body, 1);
    layout.ruler = cut_top(&body, 1);
    cut_top(&body, body.height > 6 ? 2 : 1);
    layout.list = body;
    return layout;
}

static void clear_total(void *total) {
    g_free(((struct job_total *)total)->label);
}

static struct job_total *total_named(GArray *totals, char *label, enum job_kind kind) {
    for (guint i = 0; i < totals->len; i++) {
        if (strcmp(g_array_index(totals, struct job_total, i).label, label) == 0) {
            g_free(label);
            return &g_array_index(totals, struct job_total, i);
        }
    }
    const struct job_total total = {label, kind};
    g_array_append_val(totals, total);
    return &g_array_index(totals, struct job_total, totals->len - 1);
}

static void read_totals(struct pool *screen, const struct model *model) {
    g_clear_pointer(&screen->totals, g_array_unref);
    screen->totals = g_array_new(FALSE, FALSE, sizeof(struct job_total));
    g_array_set_clear_func(screen->totals, clear_total);
    TRACE_ROWS (row, model->trace,
                "SELECT loop, kind, detail, jobs, timed, wait_ns, max_wait_ns, run_ns, max_run_ns "
                "FROM pool_totals WHERE loop IN (SELECT id FROM loops WHERE process = ?1) "
                "ORDER BY run_ns DESC, jobs DESC LIMIT 1000",
                model->loop.process) {
        const enum job_kind kind =
            (enum job_kind)row_id(&row, 1, job_kind_label, JOB_KIND_COUNT, JOB_WORK);
        struct job_total *total = total_named(
            screen->totals,
            job_label(model->trace, row_int(&row, 0), kind, (uint32_t)row_count(&row, 2)), kind);
        total->jobs += row_count(&row, 3);
        total->timed += row_count(&row, 4);
        total->wait_ns += row_count(&row, 5);
        total->max_wait_ns = MAX(total->max_wait_ns, row_count(&row, 6));
        total->run_ns += row_count(&row, 7);
        total->max_run_ns = MAX(total->max_run_ns, row_count(&row, 8));
    }
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct pool *screen = (struct pool *)view;
    const struct axis axis = {model->window, LABEL_COLUMNS,
                              MAX(model->body.width - LABEL_COLUMNS - 1, 1)};
    if (screen->edition != model->edition || !axis_equal(screen->lanes.axis, axis)) {
        screen->edition = model->edition;
        read_totals(screen, model);
        pool_lanes_start(&screen->lanes, axis);
    }
    const bool more = pool_lanes_work(&screen->lanes, model, deadline_ns);
    list_fit(&view->list, lay_out(screen, model->body).list, screen->totals->len);
    return more;
}

static enum ink job_ink(enum job_kind kind) {
    return kind == JOB_WORK ? INK_WARNING
           : kind == JOB_FS ? INK_LOCATION
                            : phase_ink(PHASE_CLOSING);
}

static int deepest_column(const struct pool_lanes *lanes) {
    int deepest = 0;
    for (int column = 1; column < lanes->axis.columns; column++)
        deepest =
            pool_queue_depth(lanes, column) > pool_queue_depth(lanes, deepest) ? column : deepest;
    return deepest;
}

static void draw_queue(const struct pool_lanes *lanes, struct canvas *canvas, struct area area) {
    const double full = MAX(ceil(pool_queue_depth(lanes, deepest_column(lanes)) - 0.01), 1);
    canvas_text(canvas, 1, area.y + area.height - 1, LABEL_COLUMNS - 1, INK_PLAIN, "queued");
    if (area.height > 1)
        canvas_right(canvas, 0, area.y, LABEL_COLUMNS - 1, INK_DIM,
                     format_count((uint64_t)MIN(full, 1e15)).text);
    area.x = lanes->axis.x;
    for (int column = 0; column < lanes->axis.columns; column++)
        draw_level(canvas, area, column, pool_queue_depth(lanes, column) / full, INK_BAD);
}

// A job that fills whole columns is a block with its name. Shorter ones show as a level.
static void draw_lane(const struct pool_lanes *lanes, const struct model *model,
                      struct canvas *canvas, int lane, int y) {
    const struct axis axis = lanes->axis;
    const uint64_t column_ns = MAX(window_ns(axis.window) / (uint64_t)axis.columns, 1);
    for (int column = 0, end; column < axis.columns; column = end) {
        const struct pool_cell *cell = pool_cell_at(lanes, lane, column);
        const struct scan_job *job = &cell->longest;
        end = column + 1;
        if (job->finished_ns - job->started_ns < column_ns) {
            draw_level(canvas, (struct area){axis.x, y, axis.columns, 1}, column,
                       (double)cell->run_ns / (double)column_ns, job_ink(job->kind));
            continue;
        }
        while (end < axis.columns &&
               pool_cell_at(lanes, lane, end)->longest.finished_ns == job->finished_ns)
            end++;
        g_autofree char *label = job_label(model->trace, cell->loop, job->kind, job->detail);
        draw_block(canvas, axis.x + column, y, end - column, job_ink(job->kind), label);
    }
}

static void draw_lanes(const struct pool_lanes *lanes, const struct model *model,
                       struct canvas *canvas, struct area area) {
    int row = 0;
    for (int lane = 0; lane < POOL_MAX_LANES && row < area.height; lane++) {
        if (!(lanes->lane_bits >> lane & 1))
            continue;
        canvas_printf(canvas, 1, area.y + row, LABEL_COLUMNS - 1, INK_PLAIN, "thread %d", row + 1);
        draw_lane(lanes, model, canvas, lane, area.y + row++);
    }
}

static void draw_heading(const struct pool *screen, const struct model *model,
                         struct canvas *canvas, int shown_lanes) {
    const struct pool_lanes *lanes = &screen->lanes;
    const int threads = __builtin_popcountll(lanes->lane_bits);
    struct pen pen = draw_rule(canvas, model->body);
    pen_printf(&pen, INK_STRONG, " thread pool of process %" G_GINT64_FORMAT " ", model->loop.pid);
    if (threads > shown_lanes)
        pen_printf(&pen, INK_PLAIN, "· %d of %d threads fit ", shown_lanes, threads);
    if (lanes->reading.scan)
        pen_printf(&pen, INK_DIM, "· reading… %s ",
                   reading_progress(&lanes->reading, lanes->axis.window).text);
}

enum { JOB, COUNT, RAN, MEAN_RUN, MAX_RUN, MEAN_WAIT, MAX_WAIT, COLUMN_COUNT };

static void draw_totals(const struct pool *screen, struct canvas *canvas) {
    static const struct column columns[COLUMN_COUNT] = {{"JOB", -1},
                                                        {"COUNT", 9, true},
                                                        {"RAN FOR", 8, true, 100},
                                                        {"MEAN RUN", 8, true, 64},
                                                        {"LONGEST", 8, true},
                                                        {"MEAN WAIT", 9, true, 72},
                                                        {"WORST WAIT", 10, true}};
    const struct list *list = &screen->view.list;
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++) {
        const struct job_total *total =
            &g_array_index(screen->totals, struct job_total, list->top + i);
        const int y = list->area.y + i;
        table_cell(&table, JOB, y, job_ink(total->kind), total->label);
        table_cell(&table, COUNT, y, INK_PLAIN, format_count(total->jobs).text);
        if (!total->timed)
            continue;
        table_cell(&table, RAN, y, INK_PLAIN, format_duration(total->run_ns).text);
        table_cell(&table, MEAN_RUN, y, INK_PLAIN,
                   format_duration(total->run_ns / total->timed).text);
        table_cell(&table, MAX_RUN, y, INK_PLAIN, format_duration(total->max_run_ns).text);
        table_cell(&table, MEAN_WAIT, y, INK_PLAIN,
                   format_duration(total->wait_ns / total->timed).text);
        table_cell(&table, MAX_WAIT, y, INK_PLAIN, format_duration(total->max_wait_ns).text);
    }
    list_draw_cursor(canvas, list, list->area.width);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct pool *screen = (const struct pool *)view;
    const struct layout layout = lay_out(screen, model->body);
    draw_heading(screen, model, canvas, layout.lanes.height);
    if (!screen->totals->len) {
        struct area area = inset(layout.queue);
        draw_paragraph(canvas, &area, INK_DIM,
                       "No job of the thread pool was delivered to this process.");
        return;
    }
    draw_queue(&screen->lanes, canvas, layout.queue);
    draw_lanes(&screen->lanes, model, canvas, layout.lanes);
    canvas_text(canvas, 1, layout.marks.y, LABEL_COLUMNS - 1, INK_DIM, "loop");
    draw_marks(canvas, model, screen->lanes.axis, layout.marks.y);
    axis_draw(canvas, screen->lanes.axis, layout.ruler.y, 0);
    draw_totals(screen, canvas);
}

// Zooming closes in on the longest queue, which is what the pool is looked at for.
static enum outcome act(struct view *view, struct model *model, struct command command) {
    const struct pool *screen = (const struct pool *)view;
    const struct axis axis = screen->lanes.axis;
    const int deepest = deepest_column(&screen->lanes);
    const uint64_t anchor_ns =
        pool_queue_depth(&screen->lanes, deepest) > 0 ? axis_time_ns(axis, deepest) : UINT64_MAX;
    const bool on_chart = is_mouse(command.action) && command.y < view->list.area.y - 1;
    if (on_chart && command.action != ACTION_CLICK)
        window_wheel(&model->window, axis, command, model_bounds(model));
    else if (on_chart)
        return model_select_time(model,
                                 axis_time_ns(axis, CLAMP(command.x - axis.x, 0, axis.columns - 1)))
                   ? OUTCOME_TIMELINE
                   : OUTCOME_DONE;
    else if (!window_act(&model->window, command.action, anchor_ns, model_bounds(model)))
        return list_act(&view->list, command) == LIST_IGNORED ? OUTCOME_IGNORED : OUTCOME_DONE;
    return OUTCOME_DONE;
}

static char *row_text_of(const struct view *view, const struct model *, int64_t row) {
    return g_strdup(
        g_array_index(((const struct pool *)view)->totals, struct job_total, row).label);
}

static void clear(struct view *view) {
    struct pool *screen = (struct pool *)view;
    pool_lanes_clear(&screen->lanes);
    g_clear_pointer(&screen->totals, g_array_unref);
}

static const struct hint hints[] = {
    {"+/-", "zoom", ACTION_ZOOM_IN},
    {"←→", "pan", ACTION_RIGHT},
    {"0", "whole run", ACTION_ZOOM_RESET},
    {"Esc", "back", ACTION_BACK},
    {},
};

const struct view_ops pool_ops = {sizeof(struct pool), hints, work, draw, act, row_text_of, clear};
