#include "viewer/tui/timeline_rows.h"

// A run shorter than this takes no more room unfolded.
enum { MIN_FOLD = 3, SHORT_RUN_ITERATIONS = 30 };

struct entry {
    uint64_t row; // Of its first.
    struct target target;
    bool unfolded, foldable;
};

// Something that has a row of its own, and what it is sorted by.
struct landmark {
    struct target target;
    uint64_t order;
};

static void add_entry(struct timeline_rows *rows, struct entry entry) {
    entry.row = (uint64_t)rows->count;
    rows->count += entry.unfolded ? (int64_t)(entry.target.last - entry.target.first + 1) : 1;
    g_array_append_val(rows->entries, entry);
}

static guint find_unfolded(const struct timeline_rows *rows, uint64_t first) {
    guint index = 0;
    while (index < rows->unfolded->len && g_array_index(rows->unfolded, uint64_t, index) != first)
        index++;
    return index;
}

static void add_run(struct timeline_rows *rows, const struct landmarks *marks, uint64_t first,
                    uint64_t last, const struct gap_mark *gap) {
    if (gap && gap->reason == GAP_LOST)
        return;
    const bool few = last - first + 1 < MIN_FOLD ||
                     marks->last_iteration - marks->first_iteration < SHORT_RUN_ITERATIONS;
    const bool opened = find_unfolded(rows, first) < rows->unfolded->len;
    add_entry(rows, (struct entry){.target = {TARGET_QUIET, first, last},
                                   .unfolded = !gap && (few || opened),
                                   .foldable = !gap && !few});
}

// Runs with detail and runs without it get rows of their own.
static void add_quiet(struct timeline_rows *rows, const struct landmarks *marks, uint64_t first,
                      uint64_t last) {
    guint index = count_below(marks->gaps, offsetof(struct gap_mark, before), first + 1);
    for (; first <= last && index < marks->gaps->len; index++) {
        const struct gap_mark *gap = gap_mark_at(marks, index);
        if (gap->after >= last)
            break;
        if (gap->before <= gap->after + 1)
            continue;
        if (gap->after >= first)
            add_run(rows, marks, first, gap->after, nullptr);
        add_run(rows, marks, MAX(first, gap->after + 1), MIN(last, gap->before - 1), gap);
        first = gap->before;
    }
    if (first <= last)
        add_run(rows, marks, first, last, nullptr);
}

static void add_landmark(GArray *landmarks, struct target target, uint64_t order) {
    const struct landmark landmark = {target, order};
    g_array_append_val(landmarks, landmark);
}

static int in_order(const void *left, const void *right) {
    const struct landmark *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

// What lies between two iterations sorts after the earlier one.
static GArray *landmarks_by_time(const struct landmarks *marks) {
    GArray *landmarks = g_array_new(FALSE, FALSE, sizeof(struct landmark));
    const struct busy_mark *busiest = (const void *)marks->busiest->data;
    for (guint i = 0; i < marks->busiest->len && busiest[i].busy_ns >= marks->notable_ns; i++)
        add_landmark(landmarks, iteration_target(busiest[i].iteration), 2 * busiest[i].iteration);
    for (guint i = 0; i < marks->stalls->len; i++) {
        const struct stall_mark *mark = stall_mark_at(marks, i);
        if (mark->in_iteration)
            add_landmark(landmarks, iteration_target(mark->iteration), 2 * mark->iteration);
        else if (!mark->startup)
            add_landmark(landmarks, stall_target(mark), 2 * mark->iteration + 1);
    }
    for (guint i = 0; i < marks->gaps->len; i++) {
        const struct gap_mark *gap = gap_mark_at(marks, i);
        const struct target loss = {TARGET_LOST, gap->after, gap->after, 0, gap->start_ns};
        if (gap->reason == GAP_LOST)
            add_landmark(landmarks, loss, 2 * gap->after + 1);
    }
    g_array_sort(landmarks, in_order);
    return landmarks;
}

static void build_by_time(struct timeline_rows *rows, const struct model *model) {
    const struct landmarks *marks = &model->marks;
    const bool slow_start = marks->stall_count < marks->stalls->len;
    if (slow_start || (marks->first_iteration == 1 && model->loop.order != ORDER_BROWSER))
        add_entry(rows, (struct entry){.target = {TARGET_STARTUP}});
    g_autoptr(GArray) landmarks = landmarks_by_time(marks);
    uint64_t next = marks->first_iteration;
    for (guint i = 0; i < landmarks->len; i++) {
        const struct target target = g_array_index(landmarks, struct landmark, i).target;
        const bool is_iteration = target.kind == TARGET_ITERATION;
        if (is_iteration && target.first < next)
            continue;
        add_quiet(rows, marks, next, target.first - is_iteration);
        add_entry(rows, (struct entry){.target = target});
        next = MAX(next, target.first + 1);
    }
    add_quiet(rows, marks, next, marks->last_iteration);
}

static void build_by_duration(struct timeline_rows *rows, const struct landmarks *marks) {
    g_autoptr(GArray) landmarks = g_array_new(FALSE, FALSE, sizeof(struct landmark));
    for (guint i = 0; i < marks->busiest->len; i++) {
        const struct busy_mark *mark = &g_array_index(marks->busiest, struct busy_mark, i);
        add_landmark(landmarks, iteration_target(mark->iteration), ~mark->busy_ns);
    }
    for (guint i = 0; i < marks->stalls->len; i++) {
        const struct stall_mark *mark = stall_mark_at(marks, i);
        if (!mark->in_iteration || mark->ongoing)
            add_landmark(landmarks, stall_target(mark), ~(mark->end_ns - mark->start_ns));
    }
    g_array_sort(landmarks, in_order);
    g_autoptr(GHashTable) listed = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < landmarks->len; i++) {
        const struct target target = g_array_index(landmarks, struct landmark, i).target;
        if (target.kind != TARGET_ITERATION ||
            g_hash_table_add(listed, GSIZE_TO_POINTER(target.first)))
            add_entry(rows, (struct entry){.target = target});
    }
}

void timeline_rows_build(struct timeline_rows *rows, const struct model *model) {
    if (!rows->entries) {
        rows->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
        rows->unfolded = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    }
    g_array_set_size(rows->entries, 0);
    rows->count = 0;
    if (rows->by_duration)
        build_by_duration(rows, &model->marks);
    else
        build_by_time(rows, model);
}

void timeline_rows_clear(struct timeline_rows *rows) {
    g_clear_pointer(&rows->entries, g_array_unref);
    g_clear_pointer(&rows->unfolded, g_array_unref);
    rows->count = 0;
}

static const struct entry *entry_of_row(const struct timeline_rows *rows, int64_t row) {
    const guint after = count_below(rows->entries, offsetof(struct entry, row), (uint64_t)row + 1);
    return &g_array_index(rows->entries, struct entry, after - 1);
}

struct target timeline_row(const struct timeline_rows *rows, int64_t row) {
    const struct entry *entry = entry_of_row(rows, row);
    return entry->unfolded ? iteration_target(entry->target.first + (uint64_t)row - entry->row)
                           : entry->target;
}

int64_t timeline_find(const struct timeline_rows *rows, struct target target) {
    const bool has_iterations = target.kind == TARGET_ITERATION || target.kind == TARGET_QUIET;
    for (guint i = 0; i < rows->entries->len; i++) {
        const struct entry *entry = &g_array_index(rows->entries, struct entry, i);
        const struct target *own = &entry->target;
        if (has_iterations && (own->kind == TARGET_QUIET || own->kind == TARGET_ITERATION) &&
            own->first <= target.first && target.first <= own->last)
            return (int64_t)(entry->row + (entry->unfolded ? target.first - own->first : 0));
        if (same_place(*own, target))
            return (int64_t)entry->row;
    }
    return -1;
}

bool timeline_toggle(struct timeline_rows *rows, const struct model *model, int64_t row) {
    const struct entry *entry = entry_of_row(rows, row);
    if (!entry->foldable)
        return false;
    if (entry->unfolded)
        g_array_remove_index_fast(rows->unfolded, find_unfolded(rows, entry->target.first));
    else
        g_array_append_val(rows->unfolded, entry->target.first);
    timeline_rows_build(rows, model);
    return true;
}
