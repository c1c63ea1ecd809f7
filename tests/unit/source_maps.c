#include "collector/sources/file_lines.h"
#include "collector/sources/source_map.h"
#include "collector/sources/sources.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static char *folder;

static void append_vlq(GString *text, int64_t step) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint64_t bits = step < 0 ? (uint64_t)-step << 1 | 1 : (uint64_t)step << 1;
    do {
        g_string_append_c(text, digits[(bits & 31) | (bits > 31 ? 32 : 0)]);
        bits >>= 5;
    } while (bits);
}

enum { LINES = 12, COLUMNS = 150 };

// Fills `truth` with the source line plus one at each column that starts a segment.
static GString *random_mappings(GRand *random, bool sorted, uint32_t truth[LINES][COLUMNS]) {
    GString *text = g_string_new(nullptr);
    int64_t source_line = 0;
    for (int line = 0; line < LINES; line++, g_string_append_c(text, ';')) {
        const int density = g_rand_int_range(random, 0, 4);
        for (int i = 0, previous = 0; i < COLUMNS; i++) {
            const int column = sorted ? i : i * 7 % COLUMNS;
            if (g_rand_int_range(random, 0, 4) >= density)
                continue;
            const int64_t next = g_rand_int_range(random, 0, 1 << 30);
            const int64_t steps[] = {column - previous, 0, next - source_line, 0};
            for (size_t field = 0; field < G_N_ELEMENTS(steps); field++)
                append_vlq(text, steps[field]);
            g_string_append_c(text, ',');
            truth[line][column] = (uint32_t)next + 1;
            previous = column;
            source_line = next;
        }
    }
    return text;
}

static void finds_what_a_plain_search_finds(void **) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 40; round++) {
        uint32_t truth[LINES][COLUMNS] = {};
        g_autoptr(GString) text = random_mappings(random, round % 2, truth);
        struct error err;
        struct mappings *mappings = mappings_parse(text->str, text->len, &err);
        for (uint32_t line = 0; line < LINES; line++) {
            uint32_t expected = 0;
            for (uint32_t column = 0; !expected && column < COLUMNS; column++)
                expected = truth[line][column];
            for (uint32_t column = 0; column < COLUMNS; column++) {
                expected = truth[line][column] ? truth[line][column] : expected;
                struct segment found;
                assert_int_equal(
                    mappings_find(mappings, line, column, &found) ? found.source_line + 1 : 0,
                    expected);
            }
        }
        mappings_free(mappings);
    }
}

// JSON, written with ' for ".
static char *json(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static const char index_map[] =
    "{'sections':[{'map':{'sources':['a.ts'],'mappings':'AAAA;AACA'},'offset':{'line':0,'column':0}"
    "},"
    "{'offset':{'line':1,'column':10},'map':{'sections':[{'offset':{'line':0,'column':5},'map':"
    "{'x_other':{'sources':[[1]]},'sources':[null,'b.ts'],'names':['n'],"
    "'sourcesContent':[null,'text'],'mappings':'ACIAA,EACA;AACA,E'}}]}}],'version':3}";

static void assert_maps_to(const struct source_map *map, uint32_t line, uint32_t column,
                           const char *source, uint32_t source_line) {
    struct segment found;
    const struct map_section *section = source_map_find(map, line, column, &found);
    assert_non_null(section);
    assert_string_equal(section->sources->pdata[found.source], source);
    assert_int_equal(found.source_line, source_line);
}

static void reads_nested_index_maps(void **) {
    g_autofree char *text = json(index_map);
    struct error err;
    struct source_map *map = source_map_parse(text, strlen(text), &err);
    assert_maps_to(map, 1, 14, "a.ts", 1);
    assert_maps_to(map, 1, 16, "b.ts", 4);
    assert_maps_to(map, 1, 17, "b.ts", 5);
    assert_maps_to(map, 2, 1, "b.ts", 6);
    struct segment found;
    assert_null(source_map_find(map, 2, 2, &found));
    assert_null(source_map_find(map, 3, 0, &found));
    source_map_free(map);
}

static void says_what_is_wrong_with_a_map(void **) {
    g_autoptr(GString) nested = g_string_new(nullptr);
    for (int i = 0; i < 20; i++)
        g_string_append(nested, "{'sections':[{'map':");
    const char *const cases[][2] = {
        {"", "not valid JSON"},
        {"{'mappings':'AAAA'", "not valid JSON"},
        {"[]", "no mappings"},
        {"{'version':2}", "version 3"},
        {"{'mappings':'AAAA;AA'}", "line 2"},
        {"{'mappings':'AADA'}", "damaged"},
        {"{'mappings':'gggggggggB'}", "damaged"},
        {"{'mappings':'AAAA\\u0000AAAA'}", "damaged"},
        {"{'sections':[{'offset':{'line':-1}}]}", "offset"},
        {nested->str, "nested"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = json(cases[i][0]);
        struct error err;
        assert_null(source_map_parse(text, strlen(text), &err));
        assert_non_null(strstr(err.text, cases[i][1]));
    }
}

static void a_mutated_map_is_refused_or_stays_in_bounds(void **) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        g_autofree char *text = json(index_map);
        const int size = (int)strlen(text);
        for (int i = 0; i < 2; i++)
            text[g_rand_int_range(random, 0, size)] = text[g_rand_int_range(random, 0, size)];
        struct error err;
        struct source_map *map = source_map_parse(text, (size_t)size, &err);
        struct segment found;
        const struct map_section *section = map ? source_map_find(map, 1, 16, &found) : nullptr;
        if (section) {
            assert_in_range(found.source, 0, section->sources->len - 1);
            accepted++;
        }
        source_map_free(map);
    }
    assert_true(accepted > 100);
}

static char *write_file(const char *name, const char *text) {
    char *path = g_build_filename(folder, name, nullptr);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
    return path;
}

static void add_line(uint32_t line, const char *text, void *lines) {
    g_string_append_printf(lines, "%u:%s|", line, text);
}

static void assert_lines(struct sources *sources, const char *file, uint32_t line,
                         const char *expected) {
    g_autoptr(GString) lines = g_string_new(nullptr);
    sources_lines_around(sources, "/", file, line, add_line, lines);
    assert_string_equal(lines->str, expected);
}

static void counts_lines_as_the_language_does(void **state) {
    static const char text[] = "\xef\xbb\xbf"
                               "один\r\ntwo\u2028three\r\xff\n";
    g_autofree char *script = write_file("lines.js", text), *native = write_file("lines.c", text);
    assert_lines(*state, script, 3, "1:один|2:two|3:three|4:\ufffd|");
    assert_lines(*state, native, 1, "1:один|2:two\u2028three|3:\ufffd|");
    assert_lines(*state, script, 100, "");

    g_autoptr(GString) wide = g_string_new("x");
    while (wide->len < 1000)
        g_string_append(wide, "é");
    g_autofree char *minified = write_file("wide.js", wide->str);
    g_autofree char *cut = g_strdup_printf("1:%.*s|", SOURCE_LINE_MAX_BYTES - 1, wide->str);
    assert_lines(*state, minified, 1, cut);
}

// Dense line ends, so that each kind comes to lie across the blocks in which a file is read.
static void reads_the_lines_that_were_written(void **) {
    static const char *const ends[] = {"\n", "\r\n", "\u2028", "\u2029", "\r"};
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    struct file_lines *lines = file_lines_open();
    for (int round = 0; round < 40; round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? "\xef\xbb\xbf" : "");
        g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func(g_free);
        while (text->len < 140000) {
            const bool is_long = g_rand_int_range(random, 0, 30000) == 0;
            g_autofree char *dots = g_strnfill(is_long ? 70000 : 0, '.');
            char *line = g_strdup_printf("%s%c%s", dots, 'a' + g_rand_int_range(random, 0, 26),
                                         ends[g_rand_int_range(random, 0, G_N_ELEMENTS(ends))]);
            g_ptr_array_add(written, line);
            g_string_append(text, line);
        }
        g_autofree char *name = g_strdup_printf("dense%d.js", round);
        g_autofree char *path = write_file(name, text->str);
        for (uint32_t i = 0; i < 200; i++) {
            const uint32_t line =
                i ? (uint32_t)g_rand_int_range(random, 0, (int32_t)written->len) : written->len;
            struct text_cursor cursor;
            g_autofree char *read =
                file_lines_read(lines, &(struct line_place){"/", path, line}, SIZE_MAX, &cursor);
            assert_int_equal(g_strcmp0(read, i ? written->pdata[line] : nullptr), 0);
        }
    }
    file_lines_close(lines);
}

static void reads_a_changed_file_afresh(void **state) {
    g_autofree char *path = write_file("changing.js", "a\nb\n");
    assert_lines(*state, path, 1, "1:a|2:b|");
    g_free(write_file("changing.js", "first\n\nthird"));
    assert_lines(*state, path, 1, "1:first|2:|3:third|");
}

static void follows_urls_to_names_and_lines(void **state) {
    // `a` is at column 14, since the emoji takes two.
    g_autofree char *script =
        write_file("my app.js", "\xef\xbb\xbf'😀';function a(){}\r\n"
                                "//# sourceMappingURL=my%20app.js.map\r\n//# debugId=1\r\n");
    g_autofree char *map = json("\xef\xbb\xbf{'version':3,'sourceRoot':'src','sources':['файл.ts'],"
                                "'names':['größe'],'sourcesContent':['x\\ny'],'mappings':'cACAA'}");
    g_free(write_file("my app.js.map", map));
    g_autofree char *url = g_filename_to_uri(script, nullptr, nullptr);
    struct script_place place = {"/", url, .function = "a", .at = {1, 18},
                                 .function_start = {1, 15}};
    const struct source_place found = sources_resolve(*state, &place);
    assert_null(found.note);
    assert_string_equal(found.function, "größe");
    assert_string_equal(found.file + strlen(folder), "/src/файл.ts");
    assert_int_equal(found.line, 2);
    assert_lines(*state, found.file, 2, "1:x|2:y|");

    place.function_start.column = 40;
    assert_string_equal(sources_resolve(*state, &place).function, "a");
    place.length = 20;
    assert_non_null(strstr(sources_resolve(*state, &place).note, "has changed since"));
}

static void falls_back_and_says_why(void **state) {
    g_autofree char *fifo = g_build_filename(folder, "fifo", nullptr);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    g_autofree char *huge = write_file("huge", "");
    assert_int_equal(truncate(huge, SOURCE_MAP_MAX_BYTES + 1), 0);
    static const char *const cases[][2] = {
        {"gone.map", "it is missing"},
        {"fifo", "not a regular file"},
        {"/dev/zero", "not a regular file"},
        {"huge", "larger than 256 MiB"},
        {"https://example.invalid/a.map", "not a local file"},
        {"data:application/json;base64,e30=", "no mappings"},
        {"data:application/json", "damaged"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = g_strdup_printf("case%zu.js", i);
        g_autofree char *text = g_strdup_printf("f();\n//# sourceMappingURL=%s", cases[i][0]);
        g_autofree char *path = write_file(name, text);
        const struct script_place place = {"/", path, .function = "f", .at = {1, 0}};
        const struct source_place found = sources_resolve(*state, &place);
        assert_string_equal(found.file, path);
        assert_int_equal(found.line, 1);
        assert_non_null(strstr(found.note, cases[i][1]));
    }
    g_autofree char *quoting = write_file("quoting.js", "f(\"//# sourceMappingURL=\" + name);\n");
    assert_null(sources_resolve(*state, &(struct script_place){"/", quoting, .at = {1, 0}}).note);
}

static int set_up(void **state) {
    folder = g_dir_make_tmp("uvtrace-XXXXXX", nullptr);
    *state = sources_open();
    return 0;
}

static int tear_down(void **state) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        g_unlink(path);
    }
    g_rmdir(folder);
    g_free(folder);
    sources_close(*state);
    return 0;
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_plain_search_finds),
        cmocka_unit_test(reads_nested_index_maps),
        cmocka_unit_test(says_what_is_wrong_with_a_map),
        cmocka_unit_test(a_mutated_map_is_refused_or_stays_in_bounds),
        cmocka_unit_test(counts_lines_as_the_language_does),
        cmocka_unit_test(reads_the_lines_that_were_written),
        cmocka_unit_test(reads_a_changed_file_afresh),
        cmocka_unit_test(follows_urls_to_names_and_lines),
        cmocka_unit_test(falls_back_and_says_why),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
