#include "collector/sources/sources.h"

#include "collector/sources/callee.h"
#include "collector/sources/file_lines.h"
#include "collector/sources/files.h"
#include "collector/sources/script_map.h"
#include "collector/sources/text_cursor.h"
#include "collector/symbols/root.h"
#include "common/units.h"

#include <string.h>
#include <unistd.h>

constexpr uint64_t RECHECK_NS = NS_PER_S;
// Loading a script drops those that were not used for this long, or sooner if they take much room.
constexpr uint64_t IDLE_NS = 600 * NS_PER_S;
constexpr uint64_t CROWDED_IDLE_NS = 10 * NS_PER_S;
enum { CROWDED_BYTES = 8 << 20 };

struct script_key {
    const char *root, *name;
    uint32_t length;
};

struct original {
    const char *file;
    const struct map_section *section;
    uint32_t source;
};

struct script {
    struct script_key key;
    const char *path, *note;
    struct stat status;
    uint64_t checked_ns;
    struct script_map source;
    GHashTable *originals; // Those handed out so far, by the map's own string for each.
    GHashTable *callees;   // Those looked up so far, by line and column.
};

struct sources {
    GHashTable *scripts; // By key.
    GStringChunk *texts;
    struct file_lines *lines;
    size_t map_bytes;
};

static guint hash_key(const void *data) {
    const struct script_key *key = data;
    return g_str_hash(key->name) + key->length;
}

static gboolean keys_equal(const void *left, const void *right) {
    const struct script_key *a = left, *b = right;
    return a->length == b->length && strcmp(a->name, b->name) == 0 && strcmp(a->root, b->root) == 0;
}

static void free_script(void *data) {
    struct script *script = data;
    script_map_clear(&script->source);
    g_hash_table_unref(script->originals);
    g_hash_table_unref(script->callees);
    g_free(script);
}

struct sources *sources_open() {
    struct sources *sources = g_new0(struct sources, 1);
    sources->scripts = g_hash_table_new_full(hash_key, keys_equal, nullptr, free_script);
    sources->texts = g_string_chunk_new(4096);
    sources->lines = file_lines_open();
    return sources;
}

void sources_close(struct sources *sources) {
    if (!sources)
        return;
    g_hash_table_unref(sources->scripts);
    g_string_chunk_free(sources->texts);
    file_lines_close(sources->lines);
    g_free(sources);
}

static const char *keep(struct sources *sources, const char *text) {
    return text ? g_string_chunk_insert_const(sources->texts, text) : nullptr;
}

static size_t map_bytes(const struct script *script) {
    return script->source.map ? script->source.map->bytes : 0;
}

static void drop_idle_scripts(struct sources *sources, uint64_t now_ns) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, sources->scripts);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);) {
        const struct script *script = value;
        const bool crowded = sources->map_bytes > CROWDED_BYTES;
        if (now_ns - script->checked_ns > (crowded ? CROWDED_IDLE_NS : IDLE_NS)) {
            sources->map_bytes -= map_bytes(script);
            g_hash_table_iter_remove(&each);
        }
    }
}

static bool look_at_file(const struct script *script, struct stat *status) {
    const int fd = g_path_is_absolute(script->path)
                       ? root_open_file(script->key.root, script->path, status)
                       : -1;
    return fd >= 0 && close(fd) == 0;
}

static struct script *load_script(struct sources *sources, const struct script_place *place,
                                  uint64_t now_ns) {
    const bool is_url = g_str_has_prefix(place->script, "file:");
    g_autofree char *path = is_url ? resolve_reference(place->root, "", place->script) : nullptr;
    struct script *script = g_new0(struct script, 1);
    script->key = (struct script_key){keep(sources, place->root), keep(sources, place->script),
                                      place->length};
    script->path = path ? keep(sources, path) : script->key.name;
    script->checked_ns = now_ns;
    look_at_file(script, &script->status);
    script->source = script_map_load(place, script->path);
    script->note = keep(sources, script->source.note);
    script->originals = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    script->callees = g_hash_table_new(nullptr, nullptr);
    sources->map_bytes += map_bytes(script);
    drop_idle_scripts(sources, now_ns);
    g_hash_table_replace(sources->scripts, &script->key, script);
    return script;
}

// A collector outlives deploys, which put new code at the same path.
static struct script *script_for(struct sources *sources, const struct script_place *place) {
    const struct script_key key = {place->root, place->script, place->length};
    struct script *script = g_hash_table_lookup(sources->scripts, &key);
    const uint64_t now_ns = monotonic_ns();
    if (script && now_ns - script->checked_ns > RECHECK_NS) {
        struct stat status;
        script->checked_ns = now_ns;
        if (look_at_file(script, &status) && !same_file_version(&status, &script->status)) {
            sources->map_bytes -= map_bytes(script);
            g_hash_table_remove(sources->scripts, &key);
            script = nullptr;
        }
    }
    return script ? script : load_script(sources, place, now_ns);
}

static const char *original_file(struct sources *sources, struct script *script,
                                 const struct map_section *section, uint32_t source) {
    char *name = section->sources->pdata[source];
    struct original *original = g_hash_table_lookup(script->originals, name);
    if (original)
        return original->file;
    const char *prefix =
        section->source_root && !g_uri_peek_scheme(name) ? section->source_root : "";
    const char *slash = prefix[0] && !g_str_has_suffix(prefix, "/") ? "/" : "";
    g_autofree char *reference = g_strconcat(prefix, slash, name, nullptr);
    g_autofree char *file = resolve_reference(script->key.root, script->source.base, reference);
    original = g_new(struct original, 1);
    *original = (struct original){keep(sources, file), section, source};
    g_hash_table_insert(script->originals, name, original);
    return original->file;
}

struct source_place sources_resolve(struct sources *sources, const struct script_place *place) {
    struct script *script = script_for(sources, place);
    struct source_place result = {keep(sources, place->function), script->path, place->at.line,
                                  script->note};
    if (!script->source.map)
        return result;
    const struct text_position start = place->function_start;
    if (script->source.renames && place->function && place->function[0] && start.line) {
        g_autofree char *name =
            renames_original(script->source.renames, place->function, start.line - 1, start.column);
        result.function = keep(sources, name);
    }
    // Without a line of its own, a frame still lies in the file where its function starts.
    const struct text_position at = place->at.line ? place->at : start;
    struct segment segment;
    const struct map_section *section =
        at.line ? source_map_find(script->source.map, at.line - 1, at.column, &segment) : nullptr;
    if (section) {
        result.file = original_file(sources, script, section, segment.source);
        result.line = place->at.line ? segment.source_line + 1 : 0;
    }
    return result;
}

static char *read_callee(struct sources *sources, const struct script *script,
                         struct text_position at) {
    const struct line_place place = {script->key.root, script->path, at.line - 1};
    struct text_cursor cursor;
    g_autofree char *text = file_lines_read(sources->lines, &place, SIZE_MAX, &cursor);
    return text && text_cursor_seek(&cursor, place.line, at.column) ? callee_at(text, &cursor)
                                                                    : nullptr;
}

const char *sources_callee(struct sources *sources, const struct script_place *place) {
    struct script *script = script_for(sources, place);
    void *key = GSIZE_TO_POINTER((uint64_t)place->at.line << 32 | place->at.column);
    if (place->at.line && !g_hash_table_contains(script->callees, key)) {
        g_autofree char *name = read_callee(sources, script, place->at);
        g_hash_table_insert(script->callees, key, (void *)keep(sources, name));
    }
    return g_hash_table_lookup(script->callees, key);
}

static gboolean is_original_of(void *, void *original, void *file) {
    return strcmp(((const struct original *)original)->file, file) == 0;
}

// The map's copy is what was compiled, whatever has become of the file since.
static char *text_in_a_map(const struct sources *sources, const char *root, const char *file,
                           size_t *size) {
    const struct original *found = nullptr;
    uint64_t latest_ns = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sources->scripts);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);) {
        const struct script *script = value;
        const struct original *original =
            g_hash_table_find(script->originals, is_original_of, (void *)file);
        if (original && strcmp(script->key.root, root) == 0 && script->checked_ns >= latest_ns) {
            found = original;
            latest_ns = script->checked_ns;
        }
    }
    return found ? section_source_text(found->section, found->source, size) : nullptr;
}

static bool is_native_source(const char *file) {
    static const char *const endings[] = {".c",   ".h",   ".cc", ".cpp",
                                          ".cxx", ".hpp", ".rs", nullptr};
    const char *ending = strrchr(file, '.');
    return ending && g_strv_contains(endings, ending);
}

static char *line_to_show(const struct text_cursor *cursor) {
    size_t size = text_cursor_rest_of_line(cursor);
    if (size > SOURCE_LINE_MAX_BYTES) {
        const char *cut = g_utf8_find_prev_char(cursor->at, cursor->at + SOURCE_LINE_MAX_BYTES + 1);
        size = cut ? (size_t)(cut - cursor->at) : 0;
    }
    return g_utf8_make_valid(cursor->at, (gssize)size);
}

void sources_lines_around(struct sources *sources, const char *root, const char *file,
                          uint32_t line, source_line_visitor visit, void *data) {
    if (!line)
        return;
    enum { WHOLE_LAST_CHARACTER = SOURCE_LINE_MAX_BYTES + 4 };
    size_t size = 0;
    g_autofree char *mapped = text_in_a_map(sources, root, file, &size);
    struct text_cursor cursor = text_cursor_start(mapped ? mapped : "", mapped ? size : 0);
    cursor.native = is_native_source(file);
    const uint32_t first = line > SOURCE_CONTEXT_LINES ? line - SOURCE_CONTEXT_LINES : 1;
    for (uint32_t number = first; number <= line + SOURCE_CONTEXT_LINES; number++) {
        const struct line_place place = {root, file, number - 1, cursor.native};
        g_autofree char *read =
            mapped ? nullptr
                   : file_lines_read(sources->lines, &place, WHOLE_LAST_CHARACTER, &cursor);
        if (mapped ? !text_cursor_seek(&cursor, place.line, 0) : !read)
            return;
        g_autofree char *shown = line_to_show(&cursor);
        visit(number, shown, data);
    }
}
