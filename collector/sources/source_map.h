// A source map of version 3, plain or made of sections. Lines and columns count from 0.
#pragma once

#include "collector/sources/mappings.h"

#include <glib.h>

enum {
    SOURCE_MAP_MAX_BYTES = 256 << 20,
    SOURCE_MAP_MAX_SECTIONS = 100000,
    SOURCE_MAP_MAX_NESTING = 8,
    SOURCE_MAP_MAX_JSON_DEPTH = 10000,
    SOURCE_MAP_MAX_ENTRIES = 4000000, // Sources, their contents and names, all told.
};

// A plain map, or one section of an index map.
struct map_section {
    uint32_t line, column; // Where it starts in the generated script.
    struct mappings *mappings;
    char *source_root;
    GPtrArray *sources, *names; // Of strings, any of which may be NULL.
    GPtrArray *contents;        // Of compressed GBytes; see section_source_text().
};

struct source_map {
    GPtrArray *sections; // Of struct map_section, in order.
    GStringChunk *texts;
    size_t bytes; // About how much memory it takes.
};

struct source_map *source_map_parse(const char *json, size_t size, struct error *err);
void source_map_free(struct source_map *map); // Accepts NULL.

// The section that maps a position to one of its sources, or NULL.
const struct map_section *source_map_find(const struct source_map *map, uint32_t line,
                                          uint32_t column, struct segment *found);

// The text that the map holds for a source, for g_free; NULL if it has none.
char *section_source_text(const struct map_section *section, uint32_t source, size_t *size);
