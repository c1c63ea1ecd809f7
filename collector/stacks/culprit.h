// Whose code a set of samples blames.
#pragma once

#include "collector/stacks/stack.h"

// All NULL or 0 where the samples do not tell.
struct culprit {
    const struct frame *frame;  // At its most sampled line.
    const struct frame *caller; // For a dependency: the application's, or else another package's.
    const struct stack *stack;  // The most sampled with `frame` in it, or else of all.
    const char *native_call;    // The runtime's function that it spent most of its time in.
    double share;               // Of the weight of the samples that have a stack.
};

// The deepest function of the user's on the call path that holds at least half of the samples with
// user code in them; failing that, the heaviest callback. A dependency's function gives way to one
// of the application's that holds half of its time. Stacks must come from one table.
struct culprit find_culprit(const struct sample *samples, size_t count);
