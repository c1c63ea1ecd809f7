#include "viewer/bar.h"

#include "common/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

// Closes the canvas; the text is for free().
static char *printed(struct canvas *canvas) {
    char *text = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    canvas_print(canvas, out, false);
    fclose(out);
    canvas_close(canvas);
    return text;
}

static void assert_drawn(const char *text, int columns, bool ascii, const char *expected) {
    struct canvas *canvas = canvas_open(20, 1, ascii);
    canvas_text(canvas, 0, 0, columns, INK_PLAIN, text);
    char *line = printed(canvas);
    assert_string_equal(line, expected);
    free(line);
}

static void text_is_cut_and_spelled_out(void **) {
    assert_drawn("abcdef", 4, false, "abc…\n");
    assert_drawn("名前名前", 4, false, "名…\n");
    assert_drawn("e\xcc\x81x", 2, false, "e\xcc\x81x\n");
    assert_drawn("a\033\xff", 20, false, "a\\x1b\\xff\n");
    assert_drawn("└─█é", 20, true, "`-#\\u{e9}\n");
}

static void no_drawing_breaks_the_grid(void **) {
    static const char *const texts[] = {"名前",  "a",        "e\xcc\x81", "\xff\n",
                                        "😀b😀", "\xcc\x81", "──"};
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct canvas *canvas = canvas_open(9, 1, round % 4 == 0);
        for (int i = 0; i < 6; i++)
            canvas_text(canvas, g_rand_int_range(chance, -3, 11), g_rand_int_range(chance, -1, 2),
                        g_rand_int_range(chance, -1, 9), INK_PLAIN,
                        texts[g_rand_int_range(chance, 0, G_N_ELEMENTS(texts))]);
        canvas_text(canvas, 8, 0, 1, INK_PLAIN, "|");
        char *line = printed(canvas);
        assert_true(g_utf8_validate(line, -1, nullptr));
        assert_int_equal(text_columns(g_strchomp(line)), 9);
        free(line);
    }
}

static void assert_bar(enum phase_order order, uint64_t full_ns, const char *expected) {
    const struct iteration iteration = {.busy_ns = 1000,
                                        .phase_ns = {[PHASE_TIMERS] = 280,
                                                     [PHASE_POLL] = 700,
                                                     [PHASE_CHECK] = 19,
                                                     [PHASE_IDLE] = 1},
                                        .queue_ns = {[QUEUE_MICROTASK] = 1000}};
    struct bar bar;
    struct canvas *canvas = canvas_open(20, 1, true);
    bar_from_sums(&bar, &iteration, order);
    bar_draw(canvas, 0, 0, 10, &bar, full_ns, nullptr);
    char *line = printed(canvas);
    assert_string_equal(line, expected);
    free(line);
}

static void a_bar_keeps_the_order_and_the_short_phases(void **) {
    assert_bar(ORDER_TIMERS_FIRST, 1000, "T==P=====C\n");
    assert_bar(ORDER_TIMERS_LAST, 1000, "P=====CT==\n");
    assert_bar(ORDER_TIMERS_LAST, 100000, "PCT\n");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cut_and_spelled_out),
        cmocka_unit_test(no_drawing_breaks_the_grid),
        cmocka_unit_test(a_bar_keeps_the_order_and_the_short_phases),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
