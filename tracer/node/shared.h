// The memory that preamble.js and the shim share.
#pragma once

#include <stdint.h>

enum entry_progress {
    ENTRY_LOADED,
    ENTRY_READING_FILES, // Loading, and never without a request under way.
    ENTRY_LOADING,       // Perhaps through hooks on another thread.
};

struct node_shared {
    uint32_t tick_jobs;  // In the open drain.
    uint32_t ticks_done; // Not 0 once that drain has found its queue empty.
    uint32_t entry;      // enum entry_progress
};
