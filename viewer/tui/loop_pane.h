// A loop's time by phase and its percentiles, over its whole run or between two moments.
#pragma once

#include "viewer/totals.h"
#include "viewer/tui/widgets.h"

struct loop_figures {
    uint64_t elapsed_ns, iterations;
    struct totals totals;
    struct histogram histograms[METRIC_COUNT];
};

void loop_figures_read(struct loop_figures *figures, struct trace *trace, const struct loop *loop);
// Leaves what has been added since `earlier`.
void loop_figures_subtract(struct loop_figures *figures, const struct loop_figures *earlier);

// The busy share of the time as a bar, split by phase.
void draw_phase_bar(struct canvas *canvas, int x, int y, int columns, const struct loop *loop,
                    const uint64_t phase_ns[PHASE_COUNT], uint64_t elapsed_ns);
// Phases on the left and percentiles on the right. Takes the rows that it uses off the area.
void loop_pane_draw(const struct loop_figures *figures, struct canvas *canvas, struct area *area);
void draw_loop_heading(struct canvas *canvas, struct area area, const struct loop *loop);
char *loop_search_text(const struct loop *loop); // For g_free.
