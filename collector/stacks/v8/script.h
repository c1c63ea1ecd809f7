// Scripts, and the lines of offsets in their source.
#pragma once

#include "collector/sources/sources.h"
#include "collector/stacks/stack.h"
#include "collector/stacks/v8/heap.h"

#include <glib.h>

// Counted. Any thread may read the first four members.
struct script {
    char *name, *map_url; // The URL is "" if there is none.
    uint32_t length;      // In UTF-16 units.
    enum owner owner;

    int32_t line_offset, column_offset;
    GArray *line_starts; // Of the lines after the first, up to `scanned`.
    uint32_t scanned;
};

struct script *script_read(const struct heap *heap, tagged object);
struct script *script_ref(struct script *script);
void script_unref(struct script *script); // Accepts NULL.

// The Script of a SharedFunctionInfo; 0 for a builtin.
tagged script_object_of(const struct heap *heap, tagged shared);
bool script_is_wasm(const struct heap *heap, tagged object);
// It stays the same when the object moves.
int32_t script_id(const struct heap *heap, tagged object);

// Line 0 if unknown. V8 works out lines only on demand, so this reads the source, each part once.
struct text_position script_position(struct script *script, const struct heap *heap, tagged object,
                                     int32_t offset);
