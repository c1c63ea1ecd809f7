// A stall's cause, stack and source, as several screens show them beside their lists.
#pragma once

#include "viewer/stalls.h"
#include "viewer/tui/widgets.h"

struct stall_pane {
    struct stall stall;
    GArray *stack, *source;
    char *headline;
    const char *advice;
    const char *which; // "worst" or "latest", to stand before the heading; may be NULL.
};

void stall_pane_load(struct stall_pane *pane, struct trace *trace, const struct stall *stall);
void stall_pane_clear(struct stall_pane *pane);
// The area's first row becomes a rule. A wide area has the source beside the stack.
void stall_pane_draw(const struct stall_pane *pane, struct canvas *canvas, struct area area);
void stall_pane_draw_heading(const struct stall_pane *pane, struct canvas *canvas,
                             struct area area);

enum { SOURCE_RADIUS = 20 };
// The lines that fit around `line`, which is marked.
void draw_source(struct canvas *canvas, struct area area, const GArray *source, int64_t line);
void pen_frame(struct pen *pen, const struct source_frame *frame); // "hashPassword  auth.js:42"
void pen_stall_cause(struct pen *pen, const struct stall *stall);  // With its request.
