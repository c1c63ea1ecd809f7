// A stall as the pipeline knows it, before any stack has been looked at.
#pragma once

#include "schemas/vocabulary.h"

#include <stdint.h>

enum stall_stage {
    STALL_BEGUN, // It has passed the threshold. Told even of one that is already over.
    STALL_GROWN, // About once a second.
    STALL_ENDED,
};

struct stall {
    int64_t id, loop;
    uint64_t iteration; // In which most of it ran; 0 for none.
    uint64_t start_ns;  // On the source's clock.
    uint64_t end_ns;    // So far. Outside uv_run, the duration is only the part spent computing.
    uint64_t duration_ns, gc_ns;
    bool ongoing; // When it has ended: it was the loop's events that stopped.
    enum phase phase;
    enum queue queue;
};
