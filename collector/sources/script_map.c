#include "collector/sources/script_map.h"

#include "collector/sources/files.h"
#include "collector/sources/text_cursor.h"

#include <string.h>

#define QUOTES "\"'`"
#define URL_KEY " sourceMappingURL="

// The URL in the last such comment, provided that only comments follow it. For g_free.
static char *find_map_url(const char *text, size_t size) {
    for (const char *end = text + size; end > text;) {
        const char *newline = memrchr(text, '\n', (size_t)(end - text));
        const char *line = newline ? newline + 1 : text;
        const char *key = g_strrstr_len(line, end - line, URL_KEY);
        if (key && key - line >= 3 && key[-3] == '/' && strchr("/*", key[-2]) &&
            strchr("#@", key[-1])) {
            const char *url = key + strlen(URL_KEY);
            const size_t length = strcspn(url, QUOTES "*\r\n");
            const bool in_a_string = url[length] && strchr(QUOTES, url[length]);
            return in_a_string ? nullptr : g_strchomp(g_strndup(url, length));
        }
        line += strspn(line, " \t\r");
        if (line < end && !g_str_has_prefix(line, "//"))
            break;
        end = newline ? newline : text;
    }
    return nullptr;
}

static char *decode_data_url(const char *url, size_t *size, struct error *err) {
    const char *comma = strchr(url, ',');
    char *json = nullptr;
    if (comma && g_strstr_len(url, comma - url, ";base64"))
        json = (char *)g_base64_decode(comma + 1, size);
    else if (comma && (json = g_uri_unescape_string(comma + 1, nullptr)))
        *size = strlen(json);
    if (!json)
        error_set(err, "its data URL is damaged");
    return json;
}

static char *read_map_file(const char *root, const char *path, size_t *size, struct error *err) {
    if (path[0] == '/')
        return read_source_file(root, path, size, err);
    error_set(err, "it is not a local file");
    return nullptr;
}

// V8 keeps the BOM of some files and not of others.
static bool has_length(const char *text, size_t size, uint32_t length) {
    const struct text_cursor start = text_cursor_start(text, size);
    const size_t units = utf16_length(start.at, (size_t)(start.end - start.at));
    return length == units || (length == units + 1 && start.at != text);
}

static char *read_script(const struct script_place *place, const char *path, size_t *size) {
    struct error ignored;
    return path[0] == '/' ? read_source_file(place->root, path, size, &ignored) : nullptr;
}

static char *read_json(const char *root, const char *url, const char *base, size_t *size,
                       struct error *err) {
    if (!g_str_has_prefix(url, "data:"))
        return read_map_file(root, base, size, err);
    if (strlen(url) < MAP_URL_MAX_UNITS)
        return decode_data_url(url, size, err);
    error_set(err, "its data URL is 64 MiB or longer");
    return nullptr;
}

struct script_map script_map_load(const struct script_place *place, const char *path) {
    struct script_map script = {};
    struct error err;
    size_t size = 0, json_size = 0;
    g_autofree char *text = place->map_url ? nullptr : read_script(place, path, &size);
    g_autofree char *found_url = text ? find_map_url(text, size) : nullptr;
    const char *url = place->map_url ? place->map_url : found_url;
    if (!url || !url[0])
        return script;

    const bool is_inline = g_str_has_prefix(url, "data:");
    script.base = is_inline ? g_strdup(path) : resolve_reference(place->root, path, url);
    g_autofree char *json = read_json(place->root, url, script.base, &json_size, &err);
    // Many packages name a map that they do not ship, and then the script need not be read.
    if (json && place->map_url)
        text = read_script(place, path, &size);
    const bool differs = text && place->length && g_utf8_validate_len(text, size, nullptr) &&
                         !has_length(text, size, place->length);
    if (differs && !(is_inline && place->map_url))
        error_set(&err, "the script has changed since it was loaded");
    else if (json)
        script.map = source_map_parse(json, json_size, &err);
    if (!script.map)
        script.note =
            g_strdup_printf("The source map %s%s was not used (%s), so lines are those of "
                            "the generated code.",
                            is_inline ? "in " : "", script.base, err.text);
    else if (text && !differs)
        script.renames = renames_collect(script.map, text, size);
    return script;
}

void script_map_clear(struct script_map *script) {
    renames_free(script->renames);
    source_map_free(script->map);
    g_free(script->base);
    g_free(script->note);
}
