// A loop's busy time in slots of each scale.
#pragma once

#include "collector/store.h"
#include "schemas/trace_format.h"

struct slot {
    int64_t start_ns;
    uint64_t busy_ns, iterations, max_iteration_ns, lost_events; // Since it was last stored.
};

struct rollups {
    int64_t loop;
    struct slot fresh; // Add to this one. It goes to the present slot of each scale.
    struct slot slots[ROLLUP_SCALE_COUNT];
};

// Moves on to the slots that hold `to_ns`. The time from `from_ns` is added to them if `busy`.
void rollups_pass(struct rollups *rollups, int64_t from_ns, int64_t to_ns, bool busy,
                  struct store_job *job);
void rollups_store(struct rollups *rollups, struct store_job *job);
