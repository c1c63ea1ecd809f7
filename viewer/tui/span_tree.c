#include "viewer/tui/span_tree.h"

#include "viewer/wording.h"

enum {
    MIN_PHASES = 12,      // An iteration's phases are never merged.
    MAX_SEPARATE = 20000, // With more nodes than this, all that come later are merged.
    MAX_NODES = 100000,   // Only a damaged trace has so many kinds of span.
};

static void free_nodes(struct span_tree *tree, struct node_list *list) {
    for (struct span_node *node = list->head, *next; node; node = next) {
        next = node->next;
        free_nodes(tree, &node->children);
        g_free(node);
        tree->node_count--;
    }
    *list = (struct node_list){};
}

static uint64_t span_ns(const struct span *span) {
    return span->end_ns - span->start_ns;
}

static struct span_node *find_kind(const struct node_list *list, const struct span *span) {
    for (struct span_node *node = list->head; node; node = node->next) {
        if (node->span.type == span->type && node->span.detail == span->detail)
            return node;
    }
    return nullptr;
}

static void append_copy(struct span_tree *tree, struct node_list *list, struct span_node *node) {
    if (tree->node_count >= MAX_NODES) {
        free_nodes(tree, &node->children);
        return;
    }
    struct span_node *copy = g_memdup2(node, sizeof *node);
    copy->next = nullptr;
    *(list->tail ? &list->tail->next : &list->head) = copy;
    list->tail = copy;
    list->length++;
    tree->node_count++;
}

static void merge_list(struct span_tree *tree, struct node_list *into, struct node_list from);

// Takes the node's children, but not the node itself.
static void merge_node(struct span_tree *tree, struct node_list *into, struct span_node *node) {
    struct span_node *kin = find_kind(into, &node->span);
    if (!kin) {
        append_copy(tree, into, node);
        return;
    }
    tree->merged = true;
    kin->count += node->count;
    kin->total_ns += node->total_ns;
    kin->total_jobs += node->total_jobs;
    if (span_ns(&node->span) > span_ns(&kin->span))
        kin->span = node->span;
    if (node->children.head)
        merge_list(tree, &kin->children, node->children);
}

static void merge_list(struct span_tree *tree, struct node_list *into, struct node_list from) {
    if (!into->merged) {
        const struct node_list own = *into;
        *into = (struct node_list){.merged = true};
        merge_list(tree, into, own);
    }
    for (struct span_node *node = from.head, *next; node; node = next) {
        next = node->next;
        tree->node_count--;
        merge_node(tree, into, node);
        g_free(node);
    }
}

// Spans come as they end, so a span's children are those that wait one level down.
static void add_span(struct span_tree *tree, const struct span *span) {
    if (span->depth > STATE_MAX_DEPTH)
        return;
    struct node_list *list = &tree->levels[span->depth], *below = list + 1;
    struct span_node node = {*span, 1, span_ns(span), span->count, *below};
    *below = (struct node_list){};
    tree->depth = MAX(tree->depth, span->depth + 1);
    const uint32_t limit = span->depth ? tree->max_siblings : MAX(tree->max_siblings, MIN_PHASES);
    if (!list->merged && (list->length >= limit || tree->node_count >= MAX_SEPARATE))
        merge_list(tree, list, (struct node_list){});
    (list->merged ? merge_node : append_copy)(tree, list, &node);
}

struct scan_range subject_range(const struct subject *subject, struct window time) {
    const struct target *target = &subject->target;
    if (subject->has_stall && subject->stall.ongoing) // See span_so_far().
        time.from_ns = subject->time.from_ns;
    struct scan_range range = scan_times(time.from_ns, time.to_ns);
    if (target->kind == TARGET_ITERATION || target->kind == TARGET_QUIET) {
        range.first_iteration = target->first;
        range.last_iteration = target->last;
    } else if (window_ns(time) > 2) { // Leaves out the spans that only touch its ends.
        range = scan_times(time.from_ns + 1, time.to_ns - 1);
    }
    return range;
}

void span_tree_start(struct span_tree *tree, const struct model *model, struct window time,
                     uint32_t max_siblings) {
    span_tree_clear(tree);
    tree->max_siblings = max_siblings;
    tree->time = time;
    tree->subject = model->subject;
    const struct target *target = &model->subject.target;
    const bool has_iterations = target->kind == TARGET_ITERATION || target->kind == TARGET_QUIET;
    const struct gap_mark *gap =
        has_iterations ? gap_around(&model->marks, target->first) : nullptr;
    tree->has_gap = gap || target->kind == TARGET_LOST;
    tree->gap.reason = gap ? gap->reason : GAP_LOST;
    if (!tree->has_gap)
        reading_start(&tree->reading, model->trace, model->loop.id,
                      subject_range(&model->subject, time), SCAN_SPAN | SCAN_GAP);
}

bool span_tree_work(struct span_tree *tree, uint64_t deadline_ns) {
    for (const struct scan_item *item; (item = reading_next(&tree->reading, deadline_ns));) {
        if (item->type == SCAN_SPAN) {
            const struct span span = span_so_far(&tree->subject, &item->span);
            if (span.end_ns >= tree->time.from_ns)
                add_span(tree, &span);
        } else if (!tree->has_gap && item->gap.start_ns < tree->time.to_ns &&
                   item->gap.end_ns > tree->time.from_ns) {
            tree->has_gap = true;
            tree->gap = item->gap;
        }
    }
    return tree->reading.scan != nullptr;
}

void span_tree_clear(struct span_tree *tree) {
    reading_stop(&tree->reading);
    for (size_t depth = 0; depth < G_N_ELEMENTS(tree->levels); depth++)
        free_nodes(tree, &tree->levels[depth]);
    *tree = (struct span_tree){};
}

static void add_rows(GArray *rows, const struct node_list *list, uint32_t depth, uint32_t guides,
                     uint64_t least_ns) {
    const struct span_node *last = nullptr;
    for (const struct span_node *node = list->head; node; node = node->next)
        last = node->total_ns >= least_ns ? node : last;
    for (struct span_node *node = list->head; node; node = node->next) {
        if (node->total_ns < least_ns)
            continue;
        const struct span_row row = {node, depth, guides | (uint32_t)(node != last) << depth};
        g_array_append_val(rows, row);
        if (!node->folded)
            add_rows(rows, &node->children, depth + 1, row.guides, least_ns);
    }
}

static int longest_first(const void *left, const void *right) {
    const uint64_t a = ((const struct span_row *)left)->node->total_ns;
    const uint64_t b = ((const struct span_row *)right)->node->total_ns;
    return (a < b) - (a > b);
}

GArray *span_tree_rows(const struct span_tree *tree, uint32_t max_rows) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct span_row));
    if (!tree->reading.scan)
        add_rows(rows, &tree->levels[0], 0, 0, 0);
    if (rows->len > max_rows && max_rows > 0) {
        g_array_sort(rows, longest_first);
        const uint64_t least_ns = g_array_index(rows, struct span_row, max_rows - 1).node->total_ns;
        add_rows(g_array_set_size(rows, 0), &tree->levels[0], 0, 0, least_ns);
    }
    return g_array_set_size(rows, MIN(rows->len, max_rows));
}

char *span_tree_excuse(const struct span_tree *tree, const struct model *model) {
    if (tree->reading.scan)
        return g_strdup_printf("reading… %s", reading_progress(&tree->reading, tree->time).text);
    if (tree->has_gap && tree->gap.reason == GAP_LOST)
        return g_strdup(
            "Events were lost here: the program wrote them faster than they were read.");
    if (tree->has_gap && tree->gap.reason == GAP_DAMAGED)
        return g_strdup("The detail here is damaged.");
    if (model_is_live(model))
        return g_strdup("The detail here was not kept, or is not written yet.");
    return g_strdup("The detail here was not kept.");
}

enum ink span_ink(const struct span *span) {
    switch (span->type) {
    case SPAN_WAIT:
        return INK_DIM;
    case SPAN_DRAIN:
        return span->detail == QUEUE_NEXTTICK ? phase_ink(PHASE_CLOSING) : INK_LOCATION;
    case SPAN_GC:
        return INK_BAD;
    default:
        return phase_ink(span->phase);
    }
}

void span_row_draw_label(struct pen *pen, const struct model *model, const struct span_row *row) {
    const struct span_node *node = row->node;
    for (uint32_t depth = 1; depth <= row->depth; depth++) {
        const bool more = row->guides >> depth & 1;
        pen_text(pen, INK_DIM, depth < row->depth ? (more ? "│ " : "  ") : more ? "├ " : "└ ");
    }
    if (node->folded)
        pen_text(pen, INK_STRONG, "▸ ");
    if (node->count > 1)
        pen_printf(pen, INK_DIM, "%s × ", format_count(node->count).text);
    g_autofree char *label = span_label(model->trace, model->loop.id, &node->span);
    pen_text(pen, node->span.type == SPAN_CALLBACK ? INK_PLAIN : span_ink(&node->span), label);
}

struct figure span_row_duration(const struct span_row *row) {
    struct figure figure = format_duration(row->node->total_ns);
    g_strlcat(figure.text, row->node->span.unfinished ? "+" : "", sizeof figure.text);
    return figure;
}

char *span_row_remark(const struct span_row *row) {
    const struct span_node *node = row->node;
    if (node->count == 1)
        return span_remark(&node->span);
    const struct figure longest = format_duration(span_ns(&node->span));
    if (node->span.type == SPAN_DRAIN)
        return g_strdup_printf("%s job%s; longest %s", format_count(node->total_jobs).text,
                               plural(node->total_jobs), longest.text);
    return g_strdup_printf("longest %s", longest.text);
}
