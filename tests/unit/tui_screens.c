// The viewer's screens as text, compared with tests/screens/. After a change that is meant, run
// this with UPDATE_SCREENS=1 and read the difference. Then the viewer under random keys.
#include "tests/unit/tui_traces.h"
#include "viewer/tui/app.h"
#include "viewer/tui/timeline_rows.h"

#include <glib/gstdio.h>
#include <stdlib.h>

static const struct tui_options view = {false, TUI_UNSET, TUI_UNSET, TUI_UNSET};
static const struct tui_options top = {true, TUI_UNSET, TUI_UNSET, TUI_UNSET};

struct session {
    struct app *app;
    int width, height;
    bool ascii;
    uint64_t slice_ns; // For each step of reading.
};

static struct session open_session(const char *path, struct tui_options options, int width,
                                   int height) {
    struct error err;
    struct app *app = app_open(path, &options, &err);
    if (!app)
        fail_msg("%s", err.text);
    app_refresh(app, START_UNIX_NS);
    return (struct session){app, width, height, false, NS_PER_MS};
}

static bool step(const struct session *session) {
    return app_work(session->app, session->width, session->height,
                    monotonic_ns() + session->slice_ns);
}

static char *picture(const struct session *session) {
    struct canvas *canvas = canvas_open(session->width, session->height, session->ascii);
    app_draw(session->app, canvas);
    char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    canvas_print(canvas, out, false);
    fclose(out);
    canvas_close(canvas);
    return text;
}

// Types the keys, each once all has been read, and returns the screen.
static char *type(const struct session *session, const char *keys) {
    for (const char *at = keys;; at = g_utf8_next_char(at)) {
        while (step(session))
            continue;
        if (!*at)
            return picture(session);
        assert_true(app_press(session->app, (struct input){g_utf8_get_char(at)}));
    }
}

static void assert_shows(const struct session *session, const char *keys, const char *text) {
    g_autofree char *screen = type(session, keys);
    if (!strstr(screen, text))
        fail_msg("after '%s', '%s' is not in\n%s", keys, text, screen);
}

static void point(const struct session *session, uint32_t key, int x, int y) {
    g_free(type(session, ""));
    assert_true(app_press(session->app, (struct input){key, x, y}));
}

static const struct scene {
    const char *name, *trace, *keys;
    int width, height;
    bool ascii, top;
} scenes[] = {
    {"timeline", "shop.db", "", 80, 24},
    {"timeline-wide", "shop.db", "", 120, 36},
    {"timeline-ascii", "shop.db", "", 80, 24, true},
    {"timeline-narrow", "shop.db", "", 44, 12},
    {"timeline-quiet", "shop.db", "kk", 80, 24},
    {"timeline-unfolded", "shop.db", "kk\njj", 80, 24},
    {"timeline-by-duration", "shop.db", "s++", 80, 24},
    {"timeline-healthy", "shop.db", "4j\n", 80, 24},
    {"timeline-gaps", "gaps.db", "gjj", 80, 30},
    {"timeline-died", "trouble.db", "G", 80, 24},
    {"timeline-browser", "browser.db", "", 80, 24},
    {"iteration", "shop.db", "\n", 80, 24},
    {"iteration-wide", "shop.db", "\n", 120, 36},
    {"iteration-drain", "shop.db", "\nk\n", 80, 24},
    {"iteration-timer", "shop.db", "k\n", 80, 24},
    {"iteration-died", "trouble.db", "G\n", 80, 24},
    {"iteration-crowded", "trouble.db", "\n", 80, 24},
    {"iteration-crowded-zoomed", "trouble.db", "\n\n", 80, 24},
    {"flame", "shop.db", "f", 80, 24},
    {"flame-ascii", "shop.db", "fl\n", 80, 24, true},
    {"culprits", "shop.db", "2", 80, 24},
    {"pool", "shop.db", "3++", 80, 24},
    {"loops", "shop.db", "4j", 100, 24},
    {"handles", "shop.db", "5", 80, 12},
    {"help", "shop.db", "?", 80, 40},
    {"odd-text", "odd.db", "", 100, 24},
    {"odd-text-ascii", "odd.db", "", 100, 24, true},
    {"top", "shop.db", "", 120, 32, false, true},
    {"top-stuck", "live.db", "", 80, 24, false, true},
};

static void screens_are_as_saved(void **state) {
    int differing = 0;
    for (const struct scene *scene = scenes; scene < scenes + G_N_ELEMENTS(scenes); scene++) {
        struct session session =
            open_session(scene->trace, scene->top ? top : view, scene->width, scene->height);
        session.ascii = scene->ascii;
        g_autofree char *screen = type(&session, scene->keys), *saved = nullptr;
        g_autofree char *path = g_strdup_printf("%s/%s.txt", SCREENS_FOLDER, scene->name);
        app_close(session.app);
        if (getenv("UPDATE_SCREENS"))
            assert_true(g_file_set_contents(path, screen, -1, nullptr));
        assert_true(g_file_get_contents(path, &saved, nullptr, nullptr));
        if (strcmp(screen, saved) != 0) {
            fprintf(stderr, "%s has\n%s\nbut the screen is\n%s\n", path, saved, screen);
            differing++;
        }
    }
    assert_int_equal(differing, 0);
}

static void jumps_find_their_moment(void **state) {
    const struct session session = open_session("shop.db", view, 100, 24);
    assert_shows(&session, "", "─ iteration 703 ");
    assert_shows(&session, "n", "─ iteration 706 ");
    assert_shows(&session, "n", "stall 1 of 3");
    assert_shows(&session, "N", "stall 3 of 3");
    assert_shows(&session, ":1,000\n", "─ iteration 1,000 ");
    assert_shows(&session, "]", "─ iteration 1,001 ");
    assert_shows(&session, "[[", "─ iteration 999 ");
    assert_shows(&session, "\033", "501 quiet iterations");
    assert_shows(&session, ":33ms\n", "─ iteration 1 ");
    assert_shows(&session, ":10ms\n", "─ start-up ");
    assert_shows(&session, ":0:02.2\n", "─ iteration 301 ");
    assert_shows(&session, ":99999\n", "there is no iteration 99,999: this loop has 1 to 1,207");
    assert_shows(&session, ":1h\n", "past this loop's end");
    assert_shows(&session, ":soon\n", "'soon' is not a duration");
    assert_shows(&session, "w\nn", "iteration 706 · from");
    app_close(session.app);
}

static void search_finds_functions_files_and_requests(void **state) {
    const struct session session = open_session("shop.db", view, 100, 24);
    assert_shows(&session, "/LOADCONFIG\n", "─ iteration 706 ");
    assert_shows(&session, "/routes.js:18\n", "match 1 of 2");
    assert_shows(&session, "n", "─ iteration 703 ");
    assert_shows(&session, "n", "─ iteration 301 ");
    assert_shows(&session, "/post /login\nN", "match 2 of 2");
    assert_shows(&session, "/audit\n", "match 2 of 2"); // It is in samples only.
    assert_shows(&session, "/100%\n", "no stall or sample of this loop matches '100%'");
    assert_shows(&session, "\033n", "stall 3 of 3");
    assert_shows(&session, "w2/config\n\n", "─ iteration 706 ");
    assert_shows(&session, "4/worker\n\n", "loop 2 of 2");
    app_close(session.app);
}

static void the_mouse_selects_opens_and_jumps(void **state) {
    const struct session session = open_session("shop.db", view, 80, 24);
    point(&session, PRESS_CLICK, 19, 3);
    assert_shows(&session, "", "─ iteration 301 ");
    point(&session, PRESS_CLICK, 5, 8);
    assert_shows(&session, "", "─ iterations 1 to 300 ");
    point(&session, PRESS_CLICK, 5, 8);
    assert_shows(&session, "", "─ iteration 1 ");
    point(&session, PRESS_WHEEL_DOWN, 5, 8);
    assert_shows(&session, "", "─ iteration 4 ");
    point(&session, PRESS_CLICK, 23, 0);
    assert_shows(&session, "", "TOTAL  STALLS");
    app_close(session.app);
}

static void top_follows_the_file_and_opens_a_loop(void **state) {
    write_shop("growing.db");
    run_sql("growing.db", "UPDATE trace SET complete = 0; UPDATE loops SET ended = 0");
    const struct session session = open_session("growing.db", top, 120, 24);
    assert_shows(&session, "", "OK  2 loops");
    run_sql("growing.db", "UPDATE stalls SET ongoing = 1 WHERE phase = 'timers'");
    assert_true(app_refresh(session.app, START_UNIX_NS));
    assert_false(app_refresh(session.app, START_UNIX_NS));
    assert_shows(&session, "", "STUCK 214 ms loadConfig");
    assert_shows(&session, "\n", "─ iteration 706 ");
    assert_shows(&session, "\033", "BLOCKED  1 of 2 loops");
    app_refresh(session.app, START_UNIX_NS + 130 * NS_PER_S);
    assert_shows(&session, "", "STALE  nothing written for");
    assert_shows(&session, "", "was stuck 214 ms");
    app_close(session.app);
}

// Each iteration that was not lost is in exactly one row, in order, however runs are unfolded.
static void timeline_rows_cover_the_run(void **state) {
    struct error err;
    struct model model = {.trace = trace_open("gaps.db", &err)};
    model_choose_loop(&model, 1);
    struct timeline_rows rows = {};
    timeline_rows_build(&rows, &model);
    for (int round = 0; round < 20; round++) {
        uint64_t next = 1;
        for (int64_t row = 0; row < rows.count; row++) {
            const struct target target = timeline_row(&rows, row);
            assert_int_equal(timeline_find(&rows, target), row);
            next += target.kind == TARGET_LOST ? 59 : 0;
            if (target.kind == TARGET_ITERATION || target.kind == TARGET_QUIET) {
                assert_int_equal(target.first, next);
                next = target.last + 1;
            }
        }
        assert_int_equal(next, model.marks.last_iteration + 1);
        timeline_toggle(&rows, &model, random_below(round % 2 ? 9 : (uint32_t)rows.count));
    }
    timeline_rows_clear(&rows);
    model_clear(&model);
    trace_close(model.trace);
}

// Keys come while reads are under way, on screens of any size. No control may reach a screen.
static void press_random_keys(const char *path, struct tui_options options, int count) {
    static const char keys[] = "jjjkkhlgG\n\n\n\n\033\033 ++-0nNw][sf\t112345?/:\006\002";
    struct error err;
    struct session session = {app_open(path, &options, &err), 80, 24, false, NS_PER_MS / 2};
    for (int i = 0; session.app && i < count; i++) {
        if (random_below(15) == 0) {
            session.width = 30 + (int)random_magnitude(7);
            session.height = 8 + (int)random_magnitude(6);
            session.ascii = random_below(2);
            app_refresh(session.app, START_UNIX_NS);
        }
        step(&session);
        g_autofree char *screen = picture(&session);
        assert_true(session.ascii ? g_str_is_ascii(screen) : g_utf8_validate(screen, -1, nullptr));
        for (const char *at = screen; *at; at = g_utf8_next_char(at))
            assert_true(*at == '\n' || !g_unichar_iscntrl(g_utf8_get_char(at)));
        const uint32_t key = random_below(5) ? (uint32_t)keys[random_below(sizeof keys - 1)]
                                             : PRESS_CLICK + random_below(3);
        app_press(session.app, (struct input){key, (int)random_below((uint32_t)session.width),
                                              (int)random_below((uint32_t)session.height)});
    }
    app_close(session.app);
}

static void any_keys_are_safe(void **state) {
    static const char *const paths[] = {"shop.db", "gaps.db", "odd.db", "live.db", "browser.db"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        press_random_keys(paths[i], view, 600);
        press_random_keys(paths[i], top, 150);
    }
}

static void copy_and_edit(const char *from, const char *to, const char *sql) {
    g_autofree char *bytes = nullptr;
    size_t size;
    assert_true(g_file_get_contents(from, &bytes, &size, nullptr));
    assert_true(
        g_file_set_contents_full(to, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
    run_sql(to, sql);
}

static int keep_first_column(void *texts, int count, char **values, char **names) {
    g_ptr_array_add(texts, g_strdup(values[0]));
    return 0;
}

static void any_values_in_a_trace_are_safe(void **state) {
    static const char *const values[] = {
        "0", "-1", "9223372036854775807", "1000000000000", "'text'", "x'ff00'", "7"};
    g_autoptr(GPtrArray) updates = g_ptr_array_new_with_free_func(g_free);
    sqlite3 *database;
    sqlite3_open("shop.db", &database);
    sqlite3_exec(database,
                 "SELECT printf('UPDATE OR IGNORE %s SET %s', t.name, c.name) "
                 "FROM sqlite_schema t, pragma_table_info(t.name) c "
                 "WHERE t.type = 'table' AND c.name NOT IN ('id', 'stall', 'loop')",
                 keep_first_column, updates, nullptr);
    sqlite3_close(database);
    for (int round = 0; round < 60; round++) {
        g_autoptr(GString) sql = g_string_new("PRAGMA synchronous = OFF;");
        for (int i = 0; i < 8; i++)
            g_string_append_printf(sql, "%s = %s;",
                                   (char *)updates->pdata[random_below(updates->len)],
                                   values[random_below(G_N_ELEMENTS(values))]);
        copy_and_edit("shop.db", "edited.db", sql->str);
        press_random_keys("edited.db", round % 6 ? view : top, 60);
    }
}

static char *folder;

static int write_traces(void **state) {
    folder = g_dir_make_tmp(nullptr, nullptr);
    assert_int_equal(g_chdir(folder), 0);
    g_setenv("TZ", "UTC", TRUE);
    write_shop("shop.db");
    write_trouble("trouble.db");
    write_browser("browser.db");
    copy_and_edit("trouble.db", "gaps.db",
                  "DELETE FROM chunks WHERE sequence = (SELECT max(sequence) - 2 FROM chunks);"
                  "UPDATE trace SET dropped_chunks = 1");
    copy_and_edit(
        "shop.db", "odd.db",
        "UPDATE frames SET function = '計算する' || char(27) || '[2J', file = '/srv/認証.js' WHERE "
        "id = 3;"
        "UPDATE frames SET function = 'cafe' || char(769) || CAST(x'ff9b' AS TEXT) WHERE id = 2;"
        "UPDATE source_lines SET file = '/srv/認証.js', text = text || ' // 確認' || char(7, 8238);"
        "UPDATE diagnoses SET request = 'GET /' || char(10, 13) || '%s%n';"
        "UPDATE processes SET script = 'a' || char(27) || ']0;b.js'");
    copy_and_edit(
        "shop.db", "live.db",
        "UPDATE trace SET complete = 0; UPDATE loops SET ended = 0, jobs_in_flight = 7 * (id = 1), "
        "start_ns = 2000000000 * (id = 1);"
        "DELETE FROM stalls WHERE phase = 'timers'; UPDATE stalls SET ongoing = iteration = 703");
    return 0;
}

static int remove_traces(void **state) {
    g_autoptr(GDir) files = g_dir_open(".", 0, nullptr);
    for (const char *name; (name = g_dir_read_name(files));)
        g_remove(name);
    g_rmdir(folder);
    g_free(folder);
    return 0;
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(screens_are_as_saved),
        cmocka_unit_test(jumps_find_their_moment),
        cmocka_unit_test(search_finds_functions_files_and_requests),
        cmocka_unit_test(the_mouse_selects_opens_and_jumps),
        cmocka_unit_test(top_follows_the_file_and_opens_a_loop),
        cmocka_unit_test(timeline_rows_cover_the_run),
        cmocka_unit_test(any_keys_are_safe),
        cmocka_unit_test(any_values_in_a_trace_are_safe),
    };
    return cmocka_run_group_tests(tests, write_traces, remove_traces);
}
