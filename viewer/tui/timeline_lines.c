#include "viewer/tui/timeline_lines.h"

#include "schemas/trace_format.h"
#include "viewer/wording.h"

// With more, finding out that the detail is too much to read would itself delay a key.
enum { MAX_REFINED_CALLBACKS = 20000 };

static struct timeline_line *line_at(const struct timeline_lines *lines, guint index) {
    return &g_array_index(lines->lines, struct timeline_line, index);
}

// Lines that were on the screen before are kept.
static void follow_list(struct timeline_lines *lines, const struct timeline_rows *rows,
                        const struct list *list, const struct model *model) {
    GArray *fresh = g_array_new(FALSE, TRUE, sizeof(struct timeline_line));
    const guint reusable = lines->lines && lines->edition == model->edition ? lines->lines->len : 0;
    for (int i = 0; i < list_visible(list); i++) {
        struct timeline_line line = {.subject.target = timeline_row(rows, list->top + i)};
        for (guint old = 0; old < reusable; old++) {
            if (same_place(line_at(lines, old)->subject.target, line.subject.target))
                line = *line_at(lines, old);
        }
        g_array_append_val(fresh, line);
    }
    timeline_lines_clear(lines);
    *lines = (struct timeline_lines){fresh, model->edition};
}

static void sum_line(struct timeline_line *line, const struct model *model,
                     const struct iteration *sums) {
    line->subject = subject_of(model, line->subject.target, sums);
    bar_from_sums(&line->bar, &line->subject.sums, model->loop.order);
    const bool has_detail = line->subject.target.kind == TARGET_ITERATION &&
                            line->subject.sums.number &&
                            line->subject.sums.callbacks <= MAX_REFINED_CALLBACKS &&
                            !gap_around(&model->marks, line->subject.target.first);
    line->state = has_detail ? LINE_SUMMED : LINE_DONE;
}

static bool is_unread_quiet(const struct timeline_line *line, const struct model *model) {
    struct iteration sums;
    const struct target *target = &line->subject.target;
    return line->state == LINE_UNREAD && target->kind == TARGET_ITERATION &&
           !longest_stall_in(&model->marks, target->first) &&
           !slow_iteration(model, target->first, &sums);
}

// Quiet iterations that follow one another share a scan.
static void sum_quiet_run(struct timeline_lines *lines, guint index, const struct model *model) {
    const uint64_t first = line_at(lines, index)->subject.target.first;
    guint count = 0;
    while (index + count < lines->lines->len &&
           is_unread_quiet(line_at(lines, index + count), model) &&
           line_at(lines, index + count)->subject.target.first == first + count)
        count++;
    if (count < 2)
        return;
    struct scan *scan = scan_open(model->trace, model->loop.id,
                                  scan_iterations(first, first + count - 1), SCAN_ITERATION);
    for (const struct scan_item *item; (item = scan_next(scan));)
        sum_line(line_at(lines, index + (guint)(item->iteration.number - first)), model,
                 &item->iteration);
    scan_close(scan);
}

bool timeline_lines_work(struct timeline_lines *lines, const struct timeline_rows *rows,
                         const struct list *list, const struct model *model, uint64_t deadline_ns) {
    follow_list(lines, rows, list, model);
    for (guint i = 0; i < lines->lines->len; i++) {
        if (line_at(lines, i)->state != LINE_UNREAD)
            continue;
        sum_quiet_run(lines, i, model);
        if (line_at(lines, i)->state == LINE_UNREAD)
            sum_line(line_at(lines, i), model, nullptr);
        if (monotonic_ns() >= deadline_ns)
            return true;
    }
    return false;
}

bool timeline_lines_refine(struct timeline_lines *lines, const struct model *model,
                           uint64_t deadline_ns) {
    for (guint i = 0; i < lines->lines->len; i++) {
        struct timeline_line *line = line_at(lines, i);
        if (line->state != LINE_SUMMED)
            continue;
        if (monotonic_ns() >= deadline_ns)
            return true;
        bar_from_detail(&line->bar, model->trace, &model->loop, &line->subject.sums);
        line->state = LINE_DONE;
    }
    return false;
}

void timeline_lines_clear(struct timeline_lines *lines) {
    g_clear_pointer(&lines->lines, g_array_unref);
}

enum { NUMBER, AT, WAITED, BUSY, BAR, CULPRIT, COLUMN_COUNT };

static void draw_quiet(struct pen *pen, const struct subject *subject, const struct model *model) {
    const uint64_t count = subject->target.last - subject->target.first + 1;
    const bool kept = !gap_around(&model->marks, subject->target.first);
    pen_printf(pen, INK_DIM, "%s %s %siteration%s", kept ? "▸" : "╌", format_count(count).text,
               kept ? "quiet " : "", plural(count));
    if (subject->placed)
        pen_printf(pen, INK_DIM, " over %s", format_duration(window_ns(subject->time)).text);
    const uint64_t bound_ns = MAX(model->marks.notable_ns, SLOW_ITERATION_NS);
    if (kept)
        pen_printf(pen, INK_DIM, ", each busy for under %s", format_duration(bound_ns).text);
    else
        pen_text(pen, INK_DIM, ", without detail");
}

static void draw_sums(const struct table *table, int y, const struct subject *subject) {
    const struct target *target = &subject->target;
    const bool stalled = subject->has_stall && target->kind != TARGET_STARTUP;
    table_cell(table, NUMBER, y, INK_PLAIN,
               target->kind == TARGET_STARTUP ? "start-up"
               : target->kind == TARGET_STALL ? "outside"
                                              : format_count(target->first).text);
    if (!subject->summed)
        return;
    table_cell(table, AT, y, INK_PLAIN, format_moment(subject_focus(subject).from_ns).text);
    if (subject->sums.number)
        table_cell(table, WAITED, y, INK_DIM, format_duration(subject->sums.waiting_ns).text);
    table_cell(table, BUSY, y, stalled ? INK_BAD : INK_PLAIN,
               format_duration(subject->sums.busy_ns).text);
    if (stalled)
        canvas_text(table->canvas, table->x[BUSY] + table->width[BUSY], y, 2, INK_BAD,
                    subject->stall.ongoing ? "+!" : " !");
}

// On a narrow screen the function goes after its bar, if there is room.
static void draw_culprit(const struct table *table, int y, int bar_columns,
                         const struct subject *subject) {
    if (!subject->has_stall || !subject->stall.has_culprit)
        return;
    g_autofree char *name = g_strconcat(" ", frame_label(&subject->stall.culprit), nullptr);
    const int room = table->width[BAR] - 2 - bar_columns;
    if (table->width[CULPRIT] > 0)
        table_cell(table, CULPRIT, y, INK_PLAIN, name + 1);
    else if (canvas_measure(name, table->canvas->ascii) <= room)
        canvas_text(table->canvas, table->x[BAR] + 1 + bar_columns, y, room, INK_PLAIN, name);
}

static uint64_t longest_bar_ns(const struct timeline_lines *lines) {
    uint64_t longest_ns = 1;
    for (guint i = 0; i < lines->lines->len; i++)
        longest_ns = MAX(longest_ns, line_at(lines, i)->bar.busy_ns);
    return longest_ns;
}

struct legend timeline_lines_draw(const struct timeline_lines *lines, const struct list *list,
                                  const struct model *model, struct canvas *canvas,
                                  bool by_duration) {
    const int number_columns = (int)strlen(format_count(model->marks.last_iteration).text);
    const struct column columns[COLUMN_COUNT] = {
        {"ITERATION", MAX(number_columns, 9), true},
        {by_duration ? "AT" : "▾AT", (int)strlen(format_moment(model_bounds(model).to_ns).text),
         true},
        {"WAITED", 8, true, 60},
        {by_duration ? "▾BUSY" : "BUSY", 8, true},
        {"", -1},
        {"CULPRIT", 20, false, 110},
    };
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    const struct axis scale = {window_of(0, longest_bar_ns(lines)), table.x[BAR] + 1,
                               MAX(table.width[BAR] - 2, 1)};
    if (longest_bar_ns(lines) > 1)
        axis_draw(canvas, scale, list->area.y - 1, 0);
    struct legend legend = {};
    for (guint i = 0; i < lines->lines->len; i++) {
        const struct timeline_line *line = line_at(lines, i);
        const struct subject *subject = &line->subject;
        struct pen pen = pen_at(canvas, inset(list->area), (int)i);
        pen.x++;
        if (subject->target.kind == TARGET_QUIET) {
            draw_quiet(&pen, subject, model);
        } else if (subject->target.kind == TARGET_LOST) {
            pen_printf(&pen, INK_WARNING, "× events were lost for %s",
                       format_duration(window_ns(subject->time)).text);
        } else {
            draw_sums(&table, pen.y, subject);
            const int drawn = bar_draw(canvas, scale.x, pen.y, scale.columns, &line->bar,
                                       scale.window.to_ns, &legend);
            draw_culprit(&table, pen.y, drawn, subject);
            if (!subject->summed && line->state != LINE_UNREAD)
                table_cell(&table, BAR, pen.y, INK_DIM, " no detail");
        }
    }
    const guint selected = (guint)(list->selected - list->top);
    const bool has_bar = selected < lines->lines->len && line_at(lines, selected)->subject.summed;
    list_draw_cursor(canvas, list, has_bar ? table.x[BAR] : list->area.width);
    return legend;
}
