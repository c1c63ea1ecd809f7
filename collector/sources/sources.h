// From a place in a running script to the code that its author wrote. Files are read when first
// needed and cached; one thread at a time may use a cache.
#pragma once

#include <stdint.h>

struct sources;

struct sources *sources_open();
void sources_close(struct sources *sources); // Accepts NULL; frees every string handed out.

// Lines count from 1, as V8 counts them. Columns count UTF-16 units from 0.
struct text_position {
    uint32_t line, column;
};

enum { MAP_URL_MAX_UNITS = 64 << 20 }; // V8's reader cuts a longer one.

struct script_place {
    const char *root;   // What the process sees as "/": see root_of_process().
    const char *script; // As V8 names it: a path, a file:// URL, or anything else.
    // From V8's Script, which knows better than the file where a loader has compiled it in memory.
    const char *map_url; // "" if it has none; NULL to look in the file.
    uint32_t length;     // Of its source, in UTF-16 units; 0 if unknown.

    const char *function; // "name" or "Class.name"
    struct text_position at;
    // Where V8 says that the function starts, which is at its parameters. Line 0 if unknown.
    struct text_position function_start;
};

struct source_place {
    const char *function, *file; // A file:// URL has become a path.
    uint32_t line;
    const char *note; // Why the script's source map could not be used, as a sentence; or NULL.
};

// Without a usable map the result is the generated place. The first call for a script reads it and
// its map, which may take a while; later ones take about a microsecond.
struct source_place sources_resolve(struct sources *sources, const struct script_place *place);

// The name by which the script calls a function at `place->at`, or NULL. The first call for each
// place reads its line.
const char *sources_callee(struct sources *sources, const struct script_place *place);

enum { SOURCE_CONTEXT_LINES = 2, SOURCE_LINE_MAX_BYTES = 240 };

typedef void (*source_line_visitor)(uint32_t line, const char *text, void *data);

// Visits a line and its neighbours, as valid UTF-8 with no line end, cut to the limit. `file` is
// from sources_resolve() or from DWARF. Do not call this where the `source` feature is off.
void sources_lines_around(struct sources *sources, const char *root, const char *file,
                          uint32_t line, source_line_visitor visit, void *data);
