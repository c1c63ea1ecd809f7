// Whatever is added to explain's tree, it stays small, and every printed line is shown or counted.
#include "viewer/explain/step.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SEEDS = 200, DEPTH = 3, LAST_ROWS = 9 * 9 * 9 }; // Four steps and five counts at each level.

struct growth {
    struct tree tree;
    GRand *random;
    int64_t lines;
};

// Each line carries its number in `start_ns`.
static void grow(struct growth *growth, struct step *parent, int depth) {
    static const enum step_type types[DEPTH] = {STEP_ITERATION, STEP_TASK, STEP_QUEUES};
    for (int i = g_rand_int_range(growth->random, 0, depth ? 8 : 300); i > 0; i--) {
        struct step *step =
            step_new(types[depth], (enum weight)g_rand_int_range(growth->random, 0, 3));
        if (depth + 1 < DEPTH) {
            if (g_rand_int_range(growth->random, 0, 4) == 0)
                grow(growth, step, depth + 1);
        } else if (g_rand_boolean(growth->random)) {
            step->type = STEP_PRINTS;
            step->weight = WEIGHT_MATTERS;
            step->lines = 1;
            step->start_ns = (uint64_t)growth->lines++;
        }
        tree_add(&growth->tree, parent, step);
    }
}

// Returns the rows below a step.
static uint64_t check(const struct step *parent, uint64_t *lines) {
    uint64_t rows = 0;
    for (const struct step *step = step_first(parent); step; step = step_next(step)) {
        if (step->type == STEP_PRINTS)
            assert_int_equal(step->start_ns, *lines);
        if (step->type == STEP_REPEATS)
            assert_int_equal(step_at(step->link.prev)->shape, step->shape);
        if (!step->children.length)
            *lines += step->lines;
        rows += 1 + check(step, lines);
    }
    assert_int_equal(parent->rows, rows);
    return rows;
}

static void lines_are_shown_in_order_or_counted(void **) {
    int cut = 0;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        struct growth growth = {{step_new(STEP_ROOT, WEIGHT_CONTEXT), seed % 2, 1 + seed * 5},
                                g_rand_new_with_seed(seed)};
        grow(&growth, growth.tree.root, 0);
        uint64_t lines = 0;
        assert_int_equal(check(growth.tree.root, &lines), growth.tree.rows);
        assert_int_equal(lines, growth.lines);
        assert_in_range(growth.tree.rows, 0, growth.tree.row_limit + LAST_ROWS);
        cut += growth.tree.omitted;
        step_free(growth.tree.root);
        g_rand_free(growth.random);
    }
    assert_in_range(cut, 1, SEEDS - 1);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_are_shown_in_order_or_counted)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
