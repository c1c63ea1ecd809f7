// The parts that screens are made of: rules, solid blocks, graphs, scrolling lists and tables.
#pragma once

#include "viewer/canvas.h"
#include "viewer/tui/input.h"

#include <stddef.h>

struct area {
    int x, y, width, height;
};

static inline bool area_holds(struct area area, int x, int y) {
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

// Each takes rows, or all that there are, off `area`, and returns them.
struct area cut_top(struct area *area, int rows);
struct area cut_bottom(struct area *area, int rows);
struct area inset(struct area area); // Without a margin of one column on each side.

// Text that is written piece by piece along one row.
struct pen {
    struct canvas *canvas;
    int x, y, end_x;
};
struct pen pen_at(struct canvas *canvas, struct area area, int row); // Is dry outside the area.
void pen_text(struct pen *pen, enum ink ink, const char *text);      // Accepts NULL.
[[gnu::format(printf, 3, 4)]] void pen_printf(struct pen *pen, enum ink ink, const char *format,
                                              ...);

// Wraps at spaces, and takes the rows that it uses off the area. Accepts NULL.
void draw_paragraph(struct canvas *canvas, struct area *area, enum ink ink, const char *text);
// A line across the area's first row, and a pen to write a title into it.
struct pen draw_rule(struct canvas *canvas, struct area area);
void draw_titled_rule(struct canvas *canvas, struct area area, const char *title);
void draw_block(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *label);
// One column of a graph, from 0 to 1 of the area's height. Anything above 0 shows.
void draw_level(struct canvas *canvas, struct area area, int column, double level, enum ink ink);

struct list {
    struct area area;
    int64_t count, selected, top;
};

// Keeps the selection within the rows and on the screen.
void list_fit(struct list *list, struct area area, int64_t count);
void list_jump(struct list *list, int64_t row); // Centres the row if it is off the screen.
int list_visible(const struct list *list);      // How many rows are on the screen.

enum list_result { LIST_IGNORED, LIST_MOVED, LIST_OPENED };
enum list_result list_act(struct list *list, struct command command);
// Call after the rows are drawn: marks the first `columns` of the selected one, and adds a
// scroll bar. Rows leave the first two columns and the last one free for these.
void list_draw_cursor(struct canvas *canvas, const struct list *list, int columns);
void list_draw_scroll_bar(struct canvas *canvas, const struct list *list);

struct column {
    const char *title;
    int width; // Below 0: that many shares of the room that is left over.
    bool right;
    int min_screen; // The column is left out on narrower screens.
};

enum { TABLE_MAX_COLUMNS = 12 };
struct table {
    struct canvas *canvas;
    const struct column *columns;
    int x[TABLE_MAX_COLUMNS], width[TABLE_MAX_COLUMNS];
};

// Lays the columns out for a list, and draws their titles on the row above it.
struct table table_begin(struct canvas *canvas, const struct list *list,
                         const struct column *columns, size_t count);
void table_cell(const struct table *table, int column, int y, enum ink ink, const char *text);
void table_number(const struct table *table, int column, int y, enum ink ink, int64_t number);
struct pen table_pen(const struct table *table, int column, int y);
