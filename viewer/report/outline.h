// The spans of one iteration as a tree, cut down to its longest where there are too many.
#pragma once

#include "viewer/trace.h"

struct outline_span {
    struct span span;
    uint64_t order, first_order; // Its own, and its first descendant's, as all the spans ended.
    uint64_t busy_offset_ns, busy_ns;    // In the iteration's busy time: waits take none.
    uint64_t hidden_children, hidden_ns; // Directly inside it, and left out.
    bool essential;                      // A phase or one of the first waits: never left out.
};

// struct outline_span, outer before inner. Empty if the detail is gone.
GArray *outline_iteration(struct trace *trace, int64_t loop, uint64_t number, guint max_spans);
