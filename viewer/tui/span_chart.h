// Spans as nested bars on a time axis. Each cell keeps one span, so any number of them fits.
#pragma once

#include "viewer/tui/model.h"
#include "viewer/tui/reading.h"

enum { CHART_MAX_LANES = 8 };

struct span_chart {
    struct axis axis;
    struct chart_cell *cells; // Lane by lane.
    struct reading reading;
    struct subject subject;
};

void span_chart_start(struct span_chart *chart, const struct model *model, struct axis axis);
bool span_chart_work(struct span_chart *chart, uint64_t deadline_ns); // True if there is more.
void span_chart_clear(struct span_chart *chart);

// A row for each lane. `selected` may be NULL.
void span_chart_draw(const struct span_chart *chart, const struct model *model,
                     struct canvas *canvas, struct area area, const struct span *selected);
// The span that is drawn there, or NULL.
const struct span *span_chart_at(const struct span_chart *chart, int x, int lane);
