// The rows of the timeline that are on the screen: reading them and drawing them.
#pragma once

#include "viewer/bar.h"
#include "viewer/tui/timeline_rows.h"

struct timeline_line {
    struct subject subject;
    struct bar bar;
    enum { LINE_UNREAD, LINE_SUMMED, LINE_DONE } state; // Detail puts a bar's fills in order.
};

struct timeline_lines {
    GArray *lines; // struct timeline_line, from the top of the list.
    uint64_t edition;
};

bool timeline_lines_work(struct timeline_lines *lines, const struct timeline_rows *rows,
                         const struct list *list, const struct model *model, uint64_t deadline_ns);
bool timeline_lines_refine(struct timeline_lines *lines, const struct model *model,
                           uint64_t deadline_ns);
// Draws the header above the list too, and returns what the bars have used.
struct legend timeline_lines_draw(const struct timeline_lines *lines, const struct list *list,
                                  const struct model *model, struct canvas *canvas,
                                  bool by_duration);
void timeline_lines_clear(struct timeline_lines *lines);
