// Early releases of Node 24 record no source positions for Maglev's code, and later ones give all
// of a peeled loop the position of its head. The deoptimiser's data still says which calls are live
// wherever the code can bail out: that is exact at a call, and the nearest check's answer
// elsewhere.
#pragma once

#include "collector/stacks/v8/code.h"

struct deopt_frame {
    tagged shared, bytecode;
    int32_t offset;
};

struct deopt_reader;
struct deopt_reader *deopt_reader_open(const struct heap *heap);
void deopt_reader_close(struct deopt_reader *reader);

// Fills `frames`, outermost first, and returns how many; 0 if they cannot be told.
size_t deopt_frames_near(struct deopt_reader *reader, const struct code *code, uint64_t pc,
                         struct deopt_frame *frames, size_t capacity, bool *at_call);

// When code is invalidated, frames that are in it get a return address among its exits, which says
// nothing of where they were. `pc` is such an address less one.
bool returns_to_deopt_exit(const struct heap *heap, uint64_t pc);
