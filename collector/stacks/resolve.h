// Turns captures into stacks: unwinds and names native frames, and applies source maps.
#pragma once

#include "collector/stacks/capture.h"
#include "collector/symbols/root.h"

struct resolver {
    struct sources *sources;
    struct native_process *process; // NULL if its memory map could not be read.
    struct root root;
    struct stack_table *table;
    uint64_t generation; // Not 0, and different for each table.
};

// NULL if there is no frame at all.
const struct stack *resolve_capture(const struct resolver *resolver, const struct capture *capture);
