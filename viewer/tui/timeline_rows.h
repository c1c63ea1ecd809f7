// The rows of the timeline, as a numbered list that is never spelled out: an unfolded run of ten
// million iterations is one entry.
#pragma once

#include "viewer/tui/model.h"

struct timeline_rows {
    GArray *entries;
    GArray *unfolded; // The first iteration of each run that the user has unfolded.
    int64_t count;
    bool by_duration;
};

void timeline_rows_build(struct timeline_rows *rows, const struct model *model);
void timeline_rows_clear(struct timeline_rows *rows);

struct target timeline_row(const struct timeline_rows *rows, int64_t row);
// The row that is the target or holds it; -1 if there is none.
int64_t timeline_find(const struct timeline_rows *rows, struct target target);
// Unfolds the run at that row, or folds the one that the row is part of. False if it is neither.
bool timeline_toggle(struct timeline_rows *rows, const struct model *model, int64_t row);
