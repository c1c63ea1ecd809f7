#include "viewer/tui/widgets.h"

#include <glib.h>
#include <math.h>

enum { WHEEL_ROWS = 3, CURSOR_COLUMNS = 2, COLUMN_GAP = 2 };

struct area cut_top(struct area *area, int rows) {
    struct area part = *area;
    part.height = CLAMP(rows, 0, area->height);
    area->y += part.height;
    area->height -= part.height;
    return part;
}

struct area cut_bottom(struct area *area, int rows) {
    struct area part = *area;
    part.height = CLAMP(rows, 0, area->height);
    area->height -= part.height;
    part.y += area->height;
    return part;
}

struct area inset(struct area area) {
    return (struct area){area.x + 1, area.y, area.width - 2, area.height};
}

struct pen pen_at(struct canvas *canvas, struct area area, int row) {
    const bool inside = row >= 0 && row < area.height;
    return (struct pen){canvas, area.x, area.y + row, area.x + (inside ? area.width : 0)};
}

void pen_text(struct pen *pen, enum ink ink, const char *text) {
    if (text && pen->x < pen->end_x)
        pen->x += canvas_text(pen->canvas, pen->x, pen->y, pen->end_x - pen->x, ink, text);
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pen_text(pen, ink, text);
}

void draw_paragraph(struct canvas *canvas, struct area *area, enum ink ink, const char *text) {
    if (!text)
        return;
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    struct pen pen = pen_at(canvas, cut_top(area, 1), 0);
    for (char **word = words; *word; word++) {
        const bool fits = pen.x + canvas_measure(*word, canvas->ascii) <= pen.end_x;
        if (!fits && word != words && area->height > 0)
            pen = pen_at(canvas, cut_top(area, 1), 0);
        pen_text(&pen, ink, *word);
        pen_text(&pen, ink, " ");
    }
}

struct pen draw_rule(struct canvas *canvas, struct area area) {
    if (area.height > 0)
        canvas_fill(canvas, area.x, area.y, area.width, INK_DIM, "─");
    return pen_at(canvas, inset(area), 0);
}

void draw_titled_rule(struct canvas *canvas, struct area area, const char *title) {
    struct pen pen = draw_rule(canvas, area);
    pen_printf(&pen, INK_STRONG, " %s ", title);
}

void draw_block(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *label) {
    canvas_fill(canvas, x, y, columns, ink, " ");
    canvas_text(canvas, x, y, 1, ink, "▏");
    if (columns > 3)
        canvas_text(canvas, x + 1, y, columns - 1, ink, label);
    canvas_select(canvas, x, y, columns);
}

void draw_level(struct canvas *canvas, struct area area, int column, double level, enum ink ink) {
    static const char *const glyphs[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    if (level <= 0)
        return;
    int eighths = (int)lround(MIN(level, 1) * 8 * area.height);
    eighths = MAX(eighths, 1);
    for (int y = area.y + area.height - 1; eighths > 0 && y >= area.y; y--, eighths -= 8)
        canvas_text(canvas, area.x + column, y, 1, ink, glyphs[MIN(eighths, 8) - 1]);
}

void list_fit(struct list *list, struct area area, int64_t count) {
    list->area = area;
    list->count = count;
    list->selected = MAX(0, MIN(list->selected, count - 1));
    const int64_t margin = area.height >= 5; // A row of what comes next stays in sight.
    list->top = MIN(list->top, list->selected - margin);
    list->top = MAX(list->top, list->selected + margin - area.height + 1);
    list->top = MAX(0, MIN(list->top, count - area.height));
}

void list_jump(struct list *list, int64_t row) {
    if (row < list->top || row >= list->top + list->area.height)
        list->top = row - list->area.height / 2;
    list->selected = row;
    list_fit(list, list->area, list->count);
}

int list_visible(const struct list *list) {
    return (int)CLAMP(list->count - list->top, 0, list->area.height);
}

static enum list_result list_move(struct list *list, int64_t rows, bool scrolls) {
    list->selected += rows;
    list->top += scrolls ? rows : 0;
    list_fit(list, list->area, list->count);
    return LIST_MOVED;
}

// A click selects a row, and a click on the selected row opens it.
static enum list_result list_click(struct list *list, int x, int y) {
    const int64_t row = list->top + y - list->area.y;
    if (!area_holds(list->area, x, y) || row >= list->count)
        return LIST_IGNORED;
    return row == list->selected ? LIST_OPENED : list_move(list, row - list->selected, false);
}

enum list_result list_act(struct list *list, struct command command) {
    if (list->count == 0)
        return LIST_IGNORED;
    switch (command.action) {
    case ACTION_STAY:
        return LIST_MOVED;
    case ACTION_UP:
        return list_move(list, -1, false);
    case ACTION_DOWN:
        return list_move(list, 1, false);
    case ACTION_WHEEL_UP:
        return list_move(list, -WHEEL_ROWS, true);
    case ACTION_WHEEL_DOWN:
        return list_move(list, WHEEL_ROWS, true);
    case ACTION_PAGE_UP:
        return list_move(list, -list->area.height, true);
    case ACTION_PAGE_DOWN:
        return list_move(list, list->area.height, true);
    case ACTION_FIRST:
        return list_move(list, -list->selected, false);
    case ACTION_LAST:
        return list_move(list, list->count - 1 - list->selected, false);
    case ACTION_OPEN:
        return LIST_OPENED;
    case ACTION_CLICK:
        return list_click(list, command.x, command.y);
    default:
        return LIST_IGNORED;
    }
}

void list_draw_scroll_bar(struct canvas *canvas, const struct list *list) {
    const struct area area = list->area;
    if (list->count <= area.height)
        return;
    const int length = (int)MAX(1, (int64_t)area.height * area.height / list->count);
    const double progress = (double)list->top / (double)(list->count - area.height);
    const int start = (int)lround(progress * (area.height - length));
    for (int row = start; row < start + length; row++)
        canvas_text(canvas, area.x + area.width - 1, area.y + row, 1, INK_DIM,
                    canvas->ascii ? "|" : "┃");
}

void list_draw_cursor(struct canvas *canvas, const struct list *list, int columns) {
    if (list_visible(list) == 0)
        return;
    const int y = list->area.y + (int)(list->selected - list->top);
    const int end_x = MIN(canvas->width, list->area.x + MIN(columns, list->area.width - 1));
    canvas_text(canvas, list->area.x, y, 1, INK_PLAIN, ">");
    for (int x = list->area.x; x < end_x; x++)
        canvas->cells[y * canvas->width + x].ink = INK_PLAIN;
    canvas_select(canvas, list->area.x, y, end_x - list->area.x);
    list_draw_scroll_bar(canvas, list);
}

struct table table_begin(struct canvas *canvas, const struct list *list,
                         const struct column *columns, size_t count) {
    const struct area area = list->area;
    int spare = area.width - CURSOR_COLUMNS - 1 + COLUMN_GAP, shares = 0;
    for (size_t i = 0; i < count; i++) {
        if (area.width >= columns[i].min_screen) {
            spare -= MAX(columns[i].width, 0) + COLUMN_GAP;
            shares -= MIN(columns[i].width, 0);
        }
    }
    struct table table = {canvas, columns, {}, {}};
    int x = area.x + CURSOR_COLUMNS;
    for (size_t i = 0; i < count; i++) {
        if (area.width < columns[i].min_screen)
            continue;
        const int width = columns[i].width;
        table.x[i] = x;
        table.width[i] = width >= 0 ? width : MAX(spare, 0) * -width / MAX(shares, 1);
        x += table.width[i] + COLUMN_GAP;
        table_cell(&table, (int)i, area.y - 1, INK_HEADING, columns[i].title);
    }
    return table;
}

void table_cell(const struct table *table, int column, int y, enum ink ink, const char *text) {
    if (text && table->width[column] > 0)
        (table->columns[column].right ? canvas_right : canvas_text)(
            table->canvas, table->x[column], y, table->width[column], ink, text);
}

void table_number(const struct table *table, int column, int y, enum ink ink, int64_t number) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    table_cell(table, column, y, ink, text);
}

struct pen table_pen(const struct table *table, int column, int y) {
    return (struct pen){table->canvas, table->x[column], y,
                        table->x[column] + table->width[column]};
}
