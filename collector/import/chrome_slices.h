// The kinds of Chrome's timed events that make up a page's event loop.
#pragma once

#include "schemas/vocabulary.h"

#include <glib.h>
#include <stdint.h>

enum slice_role {
    SLICE_TASK,
    SLICE_TRIGGER,    // Says why the functions inside it are called: a timer, an event, a frame.
    SLICE_SCRIPT,     // A call of a function, or a script's first run.
    SLICE_WORK,       // The browser's own: parsing, style, layout, paint.
    SLICE_MICROTASKS, // A checkpoint that had jobs to run.
    SLICE_GC,
    SLICE_OTHER,
};

struct slice_type {
    const char *name;  // Chrome's.
    const char *label; // Ours.
    enum slice_role role;
    enum phase phase; // Where it runs when no script is the cause; unused by tasks, jobs and GC.
    enum gc_kind gc_kind;
};

constexpr uint64_t SLICE_UNFINISHED = UINT64_MAX;
#define SLICE_NO_VALUE UINT32_MAX

struct slice {
    uint64_t start_ns, end_ns;
    // By role: a task's CPU time in us, the function of a script, an event's type as a function's
    // name, or a checkpoint's jobs.
    uint32_t value;
    uint8_t type; // For slice_type_of().
    bool is_end;  // Only until it has been paired with its beginning.
};

const struct slice_type *slice_type_of(const struct slice *slice);

// From Chrome's name to a slice's `type`, for g_hash_table_unref. Other names give
// SLICE_TYPE_OTHER.
GHashTable *slice_types_by_name();
enum { SLICE_TYPE_OTHER = 0 };

// Pairs beginnings with ends, drops the rest, and sorts by start with the outer slice first.
void settle_slices(GArray *slices);
