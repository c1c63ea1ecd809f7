#include "viewer/explain/step.h"

enum {
    ALIKE_SHOWN = 4, // Silent steps of one shape, before the rest are counted.
    LAST_KEPT = 4,   // Children that a full step keeps from the end.
    PARENT_SHARE = 3 // No step but the root takes more than a third of the rows.
};

struct step *step_new(enum step_type type, enum weight weight) {
    struct step *step = g_new(struct step, 1);
    *step = (struct step){.type = type, .weight = weight, .value = -1, .link.data = step};
    return step;
}

void step_free(struct step *step) {
    if (!step)
        return;
    for (GList *link; (link = g_queue_pop_head_link(&step->children));)
        step_free(link->data);
    if (step->text)
        g_string_free(step->text, TRUE);
    g_free(step->timing);
    g_free(step->remark);
    g_free(step);
}

struct timing *step_timing(struct step *step) {
    if (!step->timing)
        step->timing = g_new0(struct timing, 1);
    return step->timing;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    return (hash ^ value) * UINT64_C(0x100000001b3) + (hash >> 32);
}

// Equal for steps that would be told in the same words, but for their figures.
static uint64_t shape_of(const struct step *step) {
    uint64_t shape = mix(mix(step->type, step->detail), step->task.kind);
    shape = mix(mix(shape, (uintptr_t)step->place), (uintptr_t)step->task.place);
    if (step->timing)
        shape = mix(mix(shape, step->timing->race.outcome), step->timing->job.detail);
    for (const struct step *child = step_first(step); child; child = step_next(child))
        shape = mix(shape, child->shape);
    return shape;
}

static void append(struct tree *tree, struct step *parent, struct step *child) {
    g_queue_push_tail_link(&parent->children, &child->link);
    parent->rows += child->rows + 1;
    tree->rows++;
}

// Adds a step that is not in the tree to the sums of one that stands for several.
static void absorb(struct tree *tree, struct step *sum, struct step *step) {
    const bool is_sum = step->type >= STEP_QUIET && step->type <= STEP_OMITTED;
    sum->count += is_sum ? step->count : 1;
    sum->lines += step->lines;
    sum->waiting_ns += step->waiting_ns;
    if (step->type == STEP_ITERATION || (is_sum && step->detail))
        sum->detail = 1; // It counts iterations.
    tree->rows -= step->rows;
    step_free(step);
}

static void unlink_child(struct tree *tree, struct step *parent, struct step *child) {
    g_queue_unlink(&parent->children, &child->link);
    parent->rows -= child->rows + 1;
    tree->rows--;
}

// Puts a count in the child's place, joined with any count on either side.
static void omit(struct tree *tree, struct step *parent, struct step *child) {
    struct step *sum = step_at(child->link.prev);
    if (!sum || sum->type != STEP_OMITTED) {
        sum = step_new(STEP_OMITTED, WEIGHT_CONTEXT);
        sum->disposable = true;
        g_queue_insert_before_link(&parent->children, &child->link, &sum->link);
        parent->rows++;
        tree->rows++;
    }
    for (struct step *next; child; child = next) {
        next = step_next(child);
        unlink_child(tree, parent, child);
        absorb(tree, sum, child);
        // Repeats mean nothing without the step that they repeat.
        if (next && next->type != STEP_OMITTED && next->type != STEP_REPEATS)
            break;
    }
    tree->omitted = true;
}

// The oldest goes first, but one that printed outlasts those that did not.
static void keep_last(struct tree *tree, struct step *parent) {
    struct step *last = step_last(parent), *oldest = nullptr, *oldest_silent = nullptr;
    size_t kept = 0;
    for (struct step *each = last; each && each->disposable; each = step_at(each->link.prev)) {
        if (each->type == STEP_OMITTED)
            continue;
        kept++;
        oldest = each;
        if (!each->lines && each != last)
            oldest_silent = each;
    }
    if (kept > LAST_KEPT)
        omit(tree, parent, oldest_silent ? oldest_silent : oldest);
}

static bool repeats(const struct step *parent, const struct step *child) {
    const struct step *before = step_last(parent);
    if (child->lines || child->unfinished || child->type >= STEP_EXITS)
        return false;
    if (before && before->type == STEP_REPEATS)
        return before->shape == child->shape;
    for (int i = 0; i < ALIKE_SHOWN; i++, before = step_at(before->link.prev)) {
        if (!before || before->shape != child->shape)
            return false;
    }
    return true;
}

static void keep(struct tree *tree, struct step *parent, struct step *child) {
    const uint64_t share = parent == tree->root ? UINT64_MAX : tree->row_limit / PARENT_SHARE;
    parent->full |= tree->rows >= tree->row_limit || parent->rows >= share;
    child->disposable = parent->full;
    append(tree, parent, child);
    if (parent->full)
        keep_last(tree, parent);
}

static void count_in(struct tree *tree, struct step *parent, struct step *child,
                     enum step_type type) {
    struct step *sum = step_last(parent);
    if (sum && sum->type == type) {
        absorb(tree, sum, child);
        return;
    }
    sum = step_new(type, WEIGHT_CONTEXT);
    sum->value = (int64_t)child->count;
    sum->shape = type == STEP_REPEATS ? child->shape : 0;
    absorb(tree, sum, child);
    keep(tree, parent, sum);
}

void tree_add(struct tree *tree, struct step *parent, struct step *child) {
    parent->lines += child->lines;
    parent->waiting_ns += child->waiting_ns;
    if (parent->type == STEP_DRAIN && child->type == STEP_TASK)
        parent->tasks++;
    if (tree->all)
        child->weight = WEIGHT_MATTERS;
    parent->weight = MAX(parent->weight, child->weight);
    if (child->type == STEP_ITERATION && child->weight != WEIGHT_MATTERS) {
        count_in(tree, parent, child, STEP_QUIET);
    } else if (child->weight == WEIGHT_HOUSEKEEPING) {
        tree->rows -= child->rows;
        step_free(child);
    } else {
        child->shape = shape_of(child);
        if (repeats(parent, child))
            count_in(tree, parent, child, STEP_REPEATS);
        else
            keep(tree, parent, child);
    }
}
