#include "collector/sources/renames.h"

#include "collector/sources/text_cursor.h"

#include <string.h>

// No definition has more than this between its name and its parameters.
enum { LOOK_AHEAD_BYTES = 256 };

struct rename {
    uint32_t line, column; // Of the generated name.
    uint32_t last_column;  // The furthest at which the function that it names may start.
    uint32_t hash;         // Of the generated name.
    const char *original;
};

struct renames {
    GArray *functions, *classes; // Of struct rename, in the order of the text.
};

static uint32_t hash_name(const char *name, size_t size) {
    uint32_t hash = 5381;
    while (size--)
        hash = hash * 257 + (uint8_t)*name++;
    return hash;
}

static const char *skip_identifier(const char *at) {
    while (g_ascii_isalnum(*at) || *at == '_' || *at == '$' || *at == '#' || *at & 0x80)
        at++;
    return at;
}

static bool take(const char **at, const char *token) {
    const size_t size = strlen(token);
    const char *start = *at + strspn(*at, " ");
    if (strncmp(start, token, size) != 0 ||
        (g_ascii_isalpha(*token) && skip_identifier(start) != start + size))
        return false;
    *at = start + size;
    return true;
}

// Where the parameters begin in `name(`, `name = async function*(` or `name: x =>`; or NULL.
static const char *find_parameters(const char *at) {
    const bool assigned = take(&at, "=") || take(&at, ":");
    if (assigned) {
        take(&at, "async");
        if (take(&at, "function"))
            take(&at, "*");
    }
    at += strspn(at, " ");
    const char *arrow = skip_identifier(at);
    return *at == '(' || (assigned && arrow != at && take(&arrow, "=>")) ? at : nullptr;
}

static bool names_a_class(const char *text, const char *name, const char *after) {
    static const char keyword[] = "class ";
    const size_t size = strlen(keyword);
    return ((size_t)(name - text) >= size && memcmp(name - size, keyword, size) == 0) ||
           (take(&after, "=") && take(&after, "class"));
}

static void consider(struct renames *renames, const char *text, const struct text_cursor *cursor,
                     const char *original) {
    char name[LOOK_AHEAD_BYTES];
    const size_t size = MIN(sizeof name - 1, (size_t)(cursor->end - cursor->at));
    memcpy(name, cursor->at, size);
    name[size] = '\0';
    const char *after = skip_identifier(name), *parameters = find_parameters(after);
    struct rename rename = {cursor->line, cursor->column, 0,
                            hash_name(name, (size_t)(after - name)), original};
    if (names_a_class(text, cursor->at, after)) {
        g_array_append_val(renames->classes, rename);
    } else if (parameters) {
        // One more, since V8 counts the BOM of a CommonJS file as a column.
        rename.last_column =
            rename.column + (uint32_t)utf16_length(name, (size_t)(parameters - name)) + 1;
        g_array_append_val(renames->functions, rename);
    }
}

struct renames *renames_collect(const struct source_map *map, const char *text, size_t size) {
    struct renames *renames = g_new(struct renames, 1);
    renames->functions = g_array_new(FALSE, FALSE, sizeof(struct rename));
    renames->classes = g_array_new(FALSE, FALSE, sizeof(struct rename));
    struct text_cursor cursor = text_cursor_start(text, size);
    for (guint i = 0; i < map->sections->len; i++) {
        const struct map_section *section = map->sections->pdata[i];
        const GPtrArray *names = section->names;
        for (struct segment s = {}; names->len && mappings_next(section->mappings, &s);) {
            const uint32_t column = s.column + (s.line ? 0 : section->column);
            if (s.has_name && s.name < names->len && names->pdata[s.name] &&
                text_cursor_seek(&cursor, section->line + s.line, column))
                consider(renames, text, &cursor, names->pdata[s.name]);
        }
    }
    return renames;
}

void renames_free(struct renames *renames) {
    if (!renames)
        return;
    g_array_unref(renames->functions);
    g_array_unref(renames->classes);
    g_free(renames);
}

static guint count_before(const GArray *list, uint32_t line, uint32_t column) {
    guint low = 0;
    for (guint high = list->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        const struct rename *rename = &g_array_index(list, struct rename, middle);
        if (rename->line < line || (rename->line == line && rename->column < column))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *original_function(const GArray *list, const char *name, uint32_t line,
                                     uint32_t column) {
    const uint32_t hash = hash_name(name, strlen(name));
    for (guint i = count_before(list, line, column); i-- > 0;) {
        const struct rename *rename = &g_array_index(list, struct rename, i);
        if (rename->line != line || column - rename->column > LOOK_AHEAD_BYTES)
            break;
        if (rename->hash == hash && column <= rename->last_column)
            return rename->original;
    }
    return nullptr;
}

// Only the nearest class counts, since minified names repeat from scope to scope.
static const char *original_class(const GArray *list, const char *name, uint32_t line,
                                  uint32_t column) {
    const guint count = count_before(list, line, column);
    const struct rename *rename = count ? &g_array_index(list, struct rename, count - 1) : nullptr;
    return rename && rename->hash == hash_name(name, strlen(name)) ? rename->original : nullptr;
}

char *renames_original(const struct renames *renames, const char *name, uint32_t line,
                       uint32_t column) {
    const char *dot = strrchr(name, '.'), *own_name = dot ? dot + 1 : name;
    const char *function = original_function(renames->functions, own_name, line, column);
    if (!dot) { // A constructor goes by the name of its class.
        function = function ? function : original_class(renames->classes, name, line, column);
        return g_strdup(function ? function : name);
    }
    g_autofree char *holder = g_strndup(name, (size_t)(dot - name));
    const char *class = original_class(renames->classes, holder, line, column);
    return g_strconcat(class ? class : holder, ".", function ? function : own_name, nullptr);
}
