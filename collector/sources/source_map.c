#include "collector/sources/source_map.h"

#include <string.h>
#include <yajl/yajl_parse.h>
#include <zstd.h>

// The keys that matter, and with that the values that we are inside of.
// clang-format off
#define KEYS(X) X(VERSION, "version") X(SOURCE_ROOT, "sourceRoot") X(SOURCES, "sources") \
    X(CONTENTS, "sourcesContent") X(NAMES, "names") X(MAPPINGS, "mappings") \
    X(SECTIONS, "sections") X(OFFSET, "offset") X(LINE, "line") X(COLUMN, "column") X(MAP, "map")
#define AS_KEY(symbol, name) KEY_##symbol,
#define AS_TEXT(symbol, name) name,
enum key { KEYS(AS_KEY) KEY_OTHER, KEY_SECTION };
// clang-format on

struct level {
    enum key inside;
    struct map_section *section; // The map that this is, or is part of.
    guint first_section;         // Of those that lie within this value.
    uint32_t line, column;       // The offset of a KEY_SECTION.
};

struct parser {
    struct source_map *map;
    struct error *err;
    struct level levels[3 * SOURCE_MAP_MAX_NESTING + 3], *top; // The first is outside all.
    size_t ignored_depth, entries, maps;
    enum key key;
};

static void free_bytes(void *bytes) {
    if (bytes)
        g_bytes_unref(bytes);
}

static void free_section(void *data) {
    struct map_section *section = data;
    if (!section)
        return;
    mappings_free(section->mappings);
    g_ptr_array_unref(section->sources);
    g_ptr_array_unref(section->names);
    g_ptr_array_unref(section->contents);
    g_free(section);
}

static struct map_section *new_section() {
    struct map_section *section = g_new0(struct map_section, 1);
    section->sources = g_ptr_array_new();
    section->names = g_ptr_array_new();
    section->contents = g_ptr_array_new_with_free_func(free_bytes);
    return section;
}

// Callbacks return 0 to stop the parser.
static int refuse(struct parser *parser, const char *reason) {
    error_set(parser->err, "%s", reason);
    return 0;
}

static int on_key(void *data, const unsigned char *text, size_t size) {
    static const char *const names[] = {KEYS(AS_TEXT)};
    struct parser *parser = data;
    for (parser->key = 0; parser->key < KEY_OTHER; parser->key++) {
        if (strlen(names[parser->key]) == size && memcmp(names[parser->key], text, size) == 0)
            break;
    }
    return 1;
}

// What a value that begins here is. Each key counts only in the kind of object that defines it.
static enum key meaning(const struct parser *parser) {
    const enum key key = parser->key;
    if (parser->ignored_depth)
        return KEY_OTHER;
    if (parser->top == parser->levels)
        return KEY_MAP;
    switch (parser->top->inside) {
    case KEY_MAP:
        return key <= KEY_SECTIONS ? key : KEY_OTHER;
    case KEY_SECTIONS:
        return KEY_SECTION;
    case KEY_SECTION:
        return key == KEY_OFFSET || key == KEY_MAP ? key : KEY_OTHER;
    case KEY_OFFSET:
        return key == KEY_LINE || key == KEY_COLUMN ? key : KEY_OTHER;
    default:
        return KEY_OTHER;
    }
}

static GBytes *compressed(struct parser *parser, const char *text, size_t size) {
    const size_t capacity = ZSTD_compressBound(size);
    void *packed = g_malloc(capacity);
    size = ZSTD_compress(packed, capacity, text, size, -1);
    size = ZSTD_isError(size) ? 0 : size;
    parser->map->bytes += size;
    return g_bytes_new_take(g_realloc(packed, size), size);
}

static char *kept(struct parser *parser, const char *text, size_t size) {
    parser->map->bytes += size + sizeof(char *);
    return g_string_chunk_insert_len(parser->map->texts, text, (gssize)size);
}

// Whatever is not a string still takes its place in a list, as NULL.
static int add_entry(struct parser *parser, const char *text, size_t size) {
    const enum key list = parser->ignored_depth ? KEY_OTHER : parser->top->inside;
    if (list != KEY_SOURCES && list != KEY_NAMES && list != KEY_CONTENTS)
        return 1;
    if (++parser->entries > SOURCE_MAP_MAX_ENTRIES)
        return refuse(parser, "it has more than 4,000,000 sources and names");
    const struct map_section *section = parser->top->section;
    if (list == KEY_CONTENTS)
        g_ptr_array_add(section->contents, text && size ? compressed(parser, text, size) : nullptr);
    else
        g_ptr_array_add(list == KEY_SOURCES ? section->sources : section->names,
                        text ? kept(parser, text, size) : nullptr);
    return 1;
}

static int on_null(void *parser) {
    return add_entry(parser, nullptr, 0);
}

static int on_boolean(void *parser, int) {
    return on_null(parser);
}

static int on_number(void *data, const char *text, size_t size) {
    struct parser *parser = data;
    const enum key key = meaning(parser);
    if (key != KEY_VERSION && key != KEY_LINE && key != KEY_COLUMN)
        return on_null(parser);
    g_autofree char *digits = g_strndup(text, size);
    const double value = g_ascii_strtod(digits, nullptr); // To JSON, 3.0 is 3.
    if (key == KEY_VERSION)
        return value == 3 || refuse(parser, "it is not of version 3");
    if (value < 0 || value > INT32_MAX || value != (uint32_t)value)
        return refuse(parser, "a section's offset is not a line and column");
    struct level *section = parser->top - 1;
    *(key == KEY_LINE ? &section->line : &section->column) = (uint32_t)value;
    return 1;
}

static int on_string(void *data, const unsigned char *bytes, size_t size) {
    struct parser *parser = data;
    const char *text = (const char *)bytes;
    struct map_section *section = parser->top->section;
    switch (meaning(parser)) {
    case KEY_SOURCE_ROOT:
        section->source_root = kept(parser, text, size);
        return 1;
    case KEY_MAPPINGS:
        mappings_free(section->mappings);
        section->mappings = mappings_parse(text, size, parser->err);
        return section->mappings != nullptr;
    default:
        return add_entry(parser, text, size);
    }
}

static int enter(struct parser *parser, enum key key, bool wanted) {
    if (!wanted) {
        const int result = on_null(parser);
        if (++parser->ignored_depth > SOURCE_MAP_MAX_JSON_DEPTH)
            return refuse(parser, "its JSON is nested more than 10,000 deep");
        return result;
    }
    if (parser->top + 1 == parser->levels + G_N_ELEMENTS(parser->levels))
        return refuse(parser, "its sections are nested more than 8 deep");
    if (key == KEY_MAP && parser->maps++ > SOURCE_MAP_MAX_SECTIONS)
        return refuse(parser, "it has more than 100,000 sections");
    struct map_section *section = key == KEY_MAP ? new_section() : parser->top->section;
    *++parser->top = (struct level){key, section, parser->map->sections->len};
    return 1;
}

static int on_object(void *parser) {
    const enum key key = meaning(parser);
    return enter(parser, key, key == KEY_MAP || key == KEY_SECTION || key == KEY_OFFSET);
}

static int on_array(void *parser) {
    const enum key key = meaning(parser);
    return enter(parser, key,
                 key == KEY_SOURCES || key == KEY_CONTENTS || key == KEY_NAMES ||
                     key == KEY_SECTIONS);
}

// Done at the end of a section, since its offset may follow its map.
static void shift_sections(GPtrArray *sections, const struct level *level) {
    for (guint i = level->first_section; i < sections->len; i++) {
        struct map_section *section = sections->pdata[i];
        section->column += section->line ? 0 : level->column;
        section->line += level->line;
    }
}

static int on_end(void *data) {
    struct parser *parser = data;
    if (parser->ignored_depth) {
        parser->ignored_depth--;
        return 1;
    }
    const struct level *level = parser->top--;
    if (level->inside == KEY_SECTION) {
        shift_sections(parser->map->sections, level);
    } else if (level->inside == KEY_MAP && level->section->mappings) {
        parser->map->bytes += mappings_bytes(level->section->mappings);
        g_ptr_array_add(parser->map->sections, level->section);
    } else if (level->inside == KEY_MAP) {
        free_section(level->section);
    }
    return 1;
}

// A map may start with a BOM, and with a line that keeps it from being run as a script.
static size_t preamble_size(const char *json, size_t size) {
    const size_t bom = size >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const bool guarded = size >= bom + 4 && memcmp(json + bom, ")]}'", 4) == 0;
    const char *line_end = guarded ? memchr(json, '\n', size) : nullptr;
    return line_end ? (size_t)(line_end - json) : bom;
}

static int parse(struct parser *parser, const char *json, size_t size) {
    static const yajl_callbacks callbacks = {on_null,   on_boolean, nullptr,   nullptr,
                                             on_number, on_string,  on_object, on_key,
                                             on_end,    on_array,   on_end};
    yajl_handle yajl = yajl_alloc(&callbacks, nullptr, parser);
    yajl_config(yajl, yajl_dont_validate_strings, 1);
    const size_t skipped = preamble_size(json, size);
    yajl_status status = yajl_parse(yajl, (const unsigned char *)json + skipped, size - skipped);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(yajl);
    yajl_free(yajl);
    for (; parser->top > parser->levels; parser->top--) {
        if (parser->top->inside == KEY_MAP)
            free_section(parser->top->section);
    }
    if (status == yajl_status_error)
        return error_set(parser->err, "it is not valid JSON");
    if (status == yajl_status_ok && !parser->map->sections->len)
        return error_set(parser->err, "it has no mappings");
    return status == yajl_status_ok ? 0 : -1;
}

static int compare_position(const struct map_section *section, uint32_t line, uint32_t column) {
    if (section->line != line)
        return section->line < line ? -1 : 1;
    return (section->column > column) - (section->column < column);
}

static int compare_sections(const void *left, const void *right) {
    const struct map_section *other = *(void *const *)right;
    return compare_position(*(void *const *)left, other->line, other->column);
}

struct source_map *source_map_parse(const char *json, size_t size, struct error *err) {
    if (size > SOURCE_MAP_MAX_BYTES) {
        error_set(err, "it is larger than 256 MiB");
        return nullptr;
    }
    struct source_map *map = g_new0(struct source_map, 1);
    map->sections = g_ptr_array_new_with_free_func(free_section);
    map->texts = g_string_chunk_new(4096);
    struct parser parser = {map, err, {{KEY_OTHER}}};
    parser.top = parser.levels;
    if (parse(&parser, json, size) < 0) {
        source_map_free(map);
        return nullptr;
    }
    g_ptr_array_sort(map->sections, compare_sections);
    return map;
}

void source_map_free(struct source_map *map) {
    if (!map)
        return;
    g_ptr_array_unref(map->sections);
    g_string_chunk_free(map->texts);
    g_free(map);
}

const struct map_section *source_map_find(const struct source_map *map, uint32_t line,
                                          uint32_t column, struct segment *found) {
    guint after = 0;
    for (guint high = map->sections->len; after < high;) {
        const guint middle = after + (high - after) / 2;
        if (compare_position(map->sections->pdata[middle], line, column) <= 0)
            after = middle + 1;
        else
            high = middle;
    }
    const struct map_section *section = after ? map->sections->pdata[after - 1] : nullptr;
    if (!section || !mappings_find(section->mappings, line - section->line,
                                   column - (line == section->line ? section->column : 0), found))
        return nullptr;
    const bool names_a_source = found->has_source && found->source < section->sources->len &&
                                section->sources->pdata[found->source];
    return names_a_source ? section : nullptr;
}

char *section_source_text(const struct map_section *section, uint32_t source, size_t *size) {
    GBytes *bytes = source < section->contents->len ? section->contents->pdata[source] : nullptr;
    gsize packed_size = 0;
    const void *packed = bytes ? g_bytes_get_data(bytes, &packed_size) : nullptr;
    if (!packed_size)
        return nullptr;
    *size = ZSTD_getFrameContentSize(packed, packed_size);
    char *text = g_malloc0(*size + 1);
    ZSTD_decompress(text, *size, packed, packed_size);
    return text;
}
