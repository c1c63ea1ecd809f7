#include "collector/stacks/v8/script.h"

#include <string.h>

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_COLUMN_OFFSET = 32,
    SCRIPT_TYPE = 48,
    SCRIPT_ID = 64,
    SCRIPT_EVAL_FROM = 72,
    DEBUG_INFO_SCRIPT = 24,
};
enum { LAST_ENGINE_SCRIPT_TYPE = 1, WASM_SCRIPT_TYPE = 3, MAX_EVAL_DEPTH = 8 };
enum { NAME_MAX_UNITS = 4096, SCAN_UNITS = 64 << 10 };

tagged script_object_of(const struct heap *heap, tagged shared) {
    const struct v8_layout *layout = &heap->layout;
    tagged script = heap_field(heap, shared, layout->version.shared_script);
    // Up to V8 11, a debugger or code coverage puts its own object in between.
    if (heap_type(heap, script) == layout->constants.debug_info_type)
        script = heap_field(heap, script, DEBUG_INFO_SCRIPT);
    return heap_type(heap, script) == layout->constants.script_type ? script : 0;
}

bool script_is_wasm(const struct heap *heap, tagged object) {
    return small_integer(heap_field(heap, object, SCRIPT_TYPE)) == WASM_SCRIPT_TYPE;
}

int32_t script_id(const struct heap *heap, tagged object) {
    return small_integer(heap_field(heap, object, SCRIPT_ID));
}

static char *read_name(const struct heap *heap, tagged object) {
    char *name = heap_string(heap, heap_field(heap, object, SCRIPT_NAME), NAME_MAX_UNITS);
    const tagged url = heap_field(heap, object, heap->layout.version.script_source_url);
    return name ? name : heap_string(heap, url, NAME_MAX_UNITS);
}

// Code from eval or new Function belongs to whoever evaluated it.
static enum owner read_owner(const struct heap *heap, tagged object) {
    for (int depth = 0; object && depth < MAX_EVAL_DEPTH; depth++) {
        if (small_integer(heap_field(heap, object, SCRIPT_TYPE)) <= LAST_ENGINE_SCRIPT_TYPE)
            return OWNER_RUNTIME;
        g_autofree char *name = read_name(heap, object);
        if (name)
            return script_owner(name);
        const tagged from = heap_field(heap, object, SCRIPT_EVAL_FROM);
        const bool evaluated = heap_type(heap, from) == heap->layout.constants.shared_type;
        object = evaluated ? script_object_of(heap, from) : 0;
    }
    return OWNER_APPLICATION;
}

struct script *script_read(const struct heap *heap, tagged object) {
    const tagged url = heap_field(heap, object, heap->layout.version.script_source_url + 8);
    char *name = read_name(heap, object), *map_url = heap_string(heap, url, MAP_URL_MAX_UNITS);
    struct script *script = g_atomic_rc_box_new(struct script);
    *script = (struct script){
        .name = name ? name : g_strdup("(eval)"),
        .map_url = map_url ? map_url : g_strdup(""),
        .length = heap_string_length(heap, heap_field(heap, object, SCRIPT_SOURCE)),
        .owner = read_owner(heap, object),
        .line_offset = small_integer(heap_field(heap, object, SCRIPT_LINE_OFFSET)),
        .column_offset = small_integer(heap_field(heap, object, SCRIPT_COLUMN_OFFSET)),
        .line_starts = g_array_new(false, false, sizeof(uint32_t)),
    };
    return script;
}

struct script *script_ref(struct script *script) {
    return g_atomic_rc_box_acquire(script);
}

static void clear_script(void *data) {
    struct script *script = data;
    g_free(script->name);
    g_free(script->map_url);
    g_array_unref(script->line_starts);
}

void script_unref(struct script *script) {
    if (script)
        g_atomic_rc_box_release_full(script, clear_script);
}

// Without branches, so that the compiler does it in vectors. Looks at one unit past `count`.
static void mark_line_ends(const uint16_t *restrict units, size_t count, uint8_t *restrict marks) {
    for (size_t i = 0; i < count; i++)
        marks[i] = (units[i] == '\n') | ((units[i] == '\r') & (units[i + 1] != '\n')) |
                   (units[i] == 0x2028) | (units[i] == 0x2029);
}

static bool scan_more(struct script *script, const struct heap *heap, tagged object) {
    const uint32_t rest = script->length - script->scanned, count = MIN(rest, SCAN_UNITS);
    const tagged source = heap_field(heap, object, SCRIPT_SOURCE);
    g_autofree uint16_t *units = g_new(uint16_t, count + 1);
    units[count] = 0;
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree.
    if (heap_string_length(heap, source) != script->length ||
        !heap_string_units(heap, source, script->scanned, count + (count < rest), units))
        return false;
    // NOLINTEND(clang-analyzer-unix.Malloc)
    uint8_t marks[SCAN_UNITS];
    mark_line_ends(units, count, marks);
    for (const uint8_t *at = marks; (at = memchr(at, true, count - (size_t)(at - marks)));) {
        const uint32_t start = script->scanned + (uint32_t)(++at - marks);
        g_array_append_val(script->line_starts, start);
    }
    script->scanned += count;
    return true;
}

struct text_position script_position(struct script *script, const struct heap *heap, tagged object,
                                     int32_t offset) {
    const struct text_position unknown = {};
    if (offset < 0 || (uint32_t)offset > script->length)
        return unknown;
    while (script->scanned < (uint32_t)offset) {
        if (!scan_more(script, heap, object))
            return unknown;
    }
    const uint32_t *starts = (const void *)script->line_starts->data;
    uint32_t index = 0;
    for (uint32_t end = script->line_starts->len; index < end;) {
        const uint32_t middle = index + (end - index) / 2;
        if (starts[middle] <= (uint32_t)offset)
            index = middle + 1;
        else
            end = middle;
    }
    const int64_t line = (int64_t)index + 1 + script->line_offset;
    const int64_t column =
        index ? offset - (int64_t)starts[index - 1] : (int64_t)offset + script->column_offset;
    if (line < 1 || line > INT32_MAX)
        return unknown;
    return (struct text_position){(uint32_t)line, (uint32_t)MAX(column, 0)};
}
