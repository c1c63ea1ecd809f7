// The "mappings" of a source map. They stay encoded, at a fifth of the size, with checkpoints from
// which to decode. All numbers count from 0.
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

struct mappings;

// One segment, which is also all that is needed to decode the next. Zeroed, it precedes the first.
struct segment {
    uint32_t end; // In the encoded text.
    uint32_t line, column;
    uint32_t source, source_line, source_column, name;
    bool has_source, has_name;
};

struct mappings *mappings_parse(const char *text, size_t size, struct error *err); // Copies it.
void mappings_free(struct mappings *mappings);                                     // Accepts NULL.

size_t mappings_bytes(const struct mappings *mappings);

bool mappings_next(const struct mappings *mappings, struct segment *segment);

// The last segment of the line that starts at or before the column, or else the line's first.
bool mappings_find(const struct mappings *mappings, uint32_t line, uint32_t column,
                   struct segment *found);
