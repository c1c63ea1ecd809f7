// A scan that is read a slice of time at a time, so that keys are answered meanwhile.
#pragma once

#include "viewer/scan.h"
#include "viewer/tui/axis.h"

struct reading {
    struct scan *scan;   // NULL once it is over.
    uint64_t reached_ns; // How far it has come.
};

void reading_start(struct reading *reading, struct trace *trace, int64_t loop,
                   struct scan_range range, unsigned types);
void reading_stop(struct reading *reading);
// NULL at the deadline and at the end.
const struct scan_item *reading_next(struct reading *reading, uint64_t deadline_ns);
struct figure reading_progress(const struct reading *reading, struct window time); // "43%"
