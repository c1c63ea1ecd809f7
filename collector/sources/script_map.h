// The source map of one script: finding it, and reading it.
#pragma once

#include "collector/sources/renames.h"
#include "collector/sources/sources.h"

struct script_map {
    struct source_map *map; // NULL if the script has none that can be used.
    struct renames *renames;
    char *base; // The file that the map's sources are relative to.
    char *note; // Why there is no map, if there should be one.
};

// `path` is the script's, resolved. Uses the place's root, map_url and length.
struct script_map script_map_load(const struct script_place *place, const char *path);
void script_map_clear(struct script_map *script);
