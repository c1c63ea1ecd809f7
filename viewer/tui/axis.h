// A stretch of time laid over columns: zooming, panning, and the ruler that labels it.
#pragma once

#include "common/units.h"
#include "viewer/canvas.h"
#include "viewer/tui/input.h"

struct window {
    uint64_t from_ns, to_ns; // The end is not included, and is later than the start.
};

struct window window_of(uint64_t from_ns, uint64_t to_ns); // At least 1 ns long.

static inline uint64_t window_ns(struct window window) {
    return window.to_ns - window.from_ns;
}

static inline bool window_equal(struct window a, struct window b) {
    return a.from_ns == b.from_ns && a.to_ns == b.to_ns;
}

static inline bool window_touches(struct window window, uint64_t start_ns, uint64_t end_ns) {
    return start_ns < window.to_ns && (end_ns > window.from_ns || start_ns == window.from_ns);
}

// A window of that length with `centre_ns` as near its middle as `bounds` allow.
struct window window_around(uint64_t centre_ns, uint64_t length_ns, struct window bounds);
// Zooms about `anchor_ns`, or pans. False if the action is neither.
bool window_act(struct window *window, enum action action, uint64_t anchor_ns,
                struct window bounds);

struct axis {
    struct window window;
    int x, columns;
};

static inline bool axis_equal(struct axis a, struct axis b) {
    return window_equal(a.window, b.window) && a.x == b.x && a.columns == b.columns;
}

// Columns count from the axis's own first. A time outside the window gets the nearest one.
int axis_column(struct axis axis, uint64_t time_ns);
int axis_last_column(struct axis axis, uint64_t start_ns, uint64_t end_ns);
uint64_t axis_time_ns(struct axis axis, int column); // Where the column begins.
uint64_t axis_overlap_ns(struct axis axis, int column, uint64_t start_ns, uint64_t end_ns);

// Zooms about the mouse, whose moment stays under it.
void window_wheel(struct window *window, struct axis axis, struct command command,
                  struct window bounds);

// Fills the columns that a stretch touches, if any.
void axis_fill(struct canvas *canvas, struct axis axis, int y, uint64_t start_ns, uint64_t end_ns,
               enum ink ink, const char *glyph);
// A ruler whose labels count from `origin_ns`, which is not after the window's start.
void axis_draw(struct canvas *canvas, struct axis axis, int y, uint64_t origin_ns);

struct figure format_moment(uint64_t time_ns); // "12.402 s", "1:02:03.402"
// A duration, or hours, minutes and seconds as format_moment writes them.
int parse_moment(const char *text, uint64_t *time_ns, struct error *err);
