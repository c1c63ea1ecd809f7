#include "cli/place_finder.h"

#include "collector/sources/sources.h"
#include "collector/symbols/process.h"

struct readers {
    struct sources *sources;
    struct symbols *symbols;
};

static struct code_place in_script(void *context, const struct code_place *generated) {
    const struct readers *readers = context;
    const struct script_place script = {
        .root = "/",
        .script = generated->file,
        .function = generated->function,
        .at = {generated->line, generated->column},
        .function_start = {generated->function_line, generated->function_column},
    };
    const struct source_place found = sources_resolve(readers->sources, &script);
    return (struct code_place){found.function, found.file, found.line};
}

// With _FORTIFY_SOURCE, printf is inlined from a header of the system's.
static bool in_module(void *context, const char *module, uint64_t offset,
                      struct code_place *place) {
    const struct readers *readers = context;
    for (const struct native_frame *frame = symbols_frame_at(readers->symbols, "/", module, offset);
         frame; frame = frame->inlined_into) {
        if (frame->owner >= NATIVE_DEPENDENCY && frame->function &&
            !(frame->file && g_str_has_prefix(frame->file, "/usr/include/"))) {
            *place = (struct code_place){frame->function, frame->file, frame->line};
            return true;
        }
    }
    return false;
}

struct place_finder place_finder_open() {
    struct readers *readers = g_new(struct readers, 1);
    *readers = (struct readers){sources_open(), symbols_open()};
    return (struct place_finder){in_script, in_module, readers};
}

void place_finder_close(struct place_finder *finder) {
    struct readers *readers = finder->context;
    sources_close(readers->sources);
    symbols_close(readers->symbols);
    g_free(readers);
}
