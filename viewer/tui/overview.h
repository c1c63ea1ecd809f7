// The strip that shows how busy a loop was over a stretch of its run, with stalls and gaps marked.
#pragma once

#include "viewer/tui/model.h"
#include "viewer/tui/reading.h"

struct overview_column {
    uint64_t busy_ns;
    bool lost;
};

struct overview {
    struct axis axis;
    uint64_t edition;
    struct overview_column *columns;
    struct reading reading; // Where a column is finer than the rollups, detail sharpens them.
    uint64_t *exact_ns;
};

// From the rollups alone. `columns` has one zeroed element for each of the axis's.
void overview_read_rollups(struct trace *trace, int64_t loop, struct axis axis,
                           struct overview_column *columns);

// Has the rollups of the model's window when it returns; overview_work then sharpens them.
void overview_follow(struct overview *overview, const struct model *model, struct area area);
bool overview_work(struct overview *overview, const struct model *model, uint64_t deadline_ns);
void overview_draw(const struct overview *overview, const struct model *model,
                   struct canvas *canvas, struct area area); // The last two rows: marks and ruler.
void overview_click(const struct overview *overview, struct model *model, int x);
void overview_clear(struct overview *overview);

// Stalls, gaps and the selection.
void draw_marks(struct canvas *canvas, const struct model *model, struct axis axis, int y);
// Dashes over the parts of an axis that have no detail.
void draw_gaps(struct canvas *canvas, const struct model *model, struct axis axis, int y);
