// An input is a script, a NUL, and the map beside it. Places all over the script are resolved.
#include "collector/sources/sources.h"
#include "tests/fuzz/harness/fuzz.h"

#include <string.h>

static void see_line(uint32_t line, const char *text, void *count) {
    g_assert(line > 0 && strlen(text) <= 3 * (size_t)SOURCE_LINE_MAX_BYTES);
    g_assert(g_utf8_validate(text, -1, nullptr));
    ++*(int *)count;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    const size_t script_size = strnlen((const char *)data, size);
    const size_t map_start = MIN(script_size + 1, size);
    fuzz_file("a.js", data, script_size);
    fuzz_file("a.map", data + map_start, size - map_start);
    static const struct text_position positions[] = {{1, 0}, {1, 10}, {1, 31},
                                                     {2, 9}, {3, 70}, {INT32_MAX, INT32_MAX}};
    static const char *const functions[] = {"f", "C.m", "C"};
    struct sources *sources = sources_open();
    int original_lines = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(positions); i++) {
        const struct script_place place = {.root = fuzz_folder(),
                                           .script = "file:///a.js",
                                           .function = functions[i % G_N_ELEMENTS(functions)],
                                           .at = positions[i],
                                           .function_start = positions[i]};
        const struct source_place found = sources_resolve(sources, &place);
        fuzz_use_text(found.function);
        fuzz_use_text(found.note);
        fuzz_use_text(sources_callee(sources, &place));
        if (strcmp(found.file, "/a.js") != 0)
            sources_lines_around(sources, place.root, found.file, found.line, see_line,
                                 &original_lines);
    }
    sources_close(sources);
    return original_lines > 0;
}

#define SCRIPT "function f(a){}class C{m(){}}\r\nconst g=async x=>'\xf0\x9f\x99\x82'\xe2\x80\xa8\n"
#define MAP                                                                                        \
    "{\"version\":3,\"sourceRoot\":\"src\",\"sources\":[\"a%20b.ts\",null,\"webpack://x/c.c\"],"   \
    "\"sourcesContent\":[\"one\\r\\ntwo \\u00e9\\nthree\",null,\"x\"],\"ignoreList\":[0,true,{}]," \
    "\"names\":[\"first\",\"Class\",\"method\"],"                                                  \
    "\"mappings\":\"AAAA,SAAAA,YACAC,EAAAC,gB;MEDAF,DFAA\"}"

static void seed(const char *url, const char *map) {
    g_autofree char *text = g_strdup_printf("%s//# sourceMappingURL=%s\n%c%s", SCRIPT, url, 1, map);
    const size_t size = strlen(text);
    *strchr(text, 1) = '\0';
    fuzz_seed(text, size);
}

void fuzz_make_seeds() {
    seed("a.map", MAP);
    seed("file:///a.map?v=1", "\xef\xbb\xbf)]}'\n" MAP);
    seed("./a.map", "{\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":" MAP "},"
                    "{\"map\":{\"sections\":[{\"offset\":{\"line\":1,\"column\":4},\"map\":" MAP
                    "}]},\"offset\":{\"line\":1,\"column\":2}}]}");
    g_autofree char *base64 = g_base64_encode((const guchar *)MAP, strlen(MAP));
    g_autofree char *escaped = g_uri_escape_string(MAP, nullptr, false);
    g_autofree char *base64_url = g_strconcat("data:application/json;base64,", base64, nullptr);
    g_autofree char *escaped_url = g_strconcat("data:application/json,", escaped, nullptr);
    seed(base64_url, "");
    seed(escaped_url, "");
}
