// The names that functions and classes had before a bundler or minifier changed them. A map names
// identifiers, not functions, so it takes the generated text to tell which identifier is whose.
#pragma once

#include "collector/sources/source_map.h"

struct renames;

// The result points into `map`, but not into `text`.
struct renames *renames_collect(const struct source_map *map, const char *text, size_t size);
void renames_free(struct renames *renames); // Accepts NULL.

// What "name" or "Class.name" was called, given where the function starts, counted from 0. Parts
// that the map does not rename stay as they are. For g_free.
char *renames_original(const struct renames *renames, const char *name, uint32_t line,
                       uint32_t column);
