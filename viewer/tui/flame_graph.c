#include "viewer/tui/flame_graph.h"

enum { PAGE_SAMPLES = 4000, MAX_NODES = 100000 };

static void free_node(void *node) {
    g_clear_pointer(&((struct flame_node *)node)->children, g_ptr_array_unref);
    g_free(node);
}

// A sample is stamped at the end of the time that it stands for.
void flame_graph_start(struct flame_graph *graph, int64_t loop, struct window time) {
    flame_graph_clear(graph);
    *graph = (struct flame_graph){
        .root.frame.function = "all samples",
        .nodes = g_ptr_array_new_with_free_func(free_node),
        .weights = g_hash_table_new(nullptr, nullptr),
        .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        .loop = loop,
        .unread = {time.from_ns + 1, time.to_ns + 1}};
}

void flame_graph_clear(struct flame_graph *graph) {
    g_clear_pointer(&graph->root.children, g_ptr_array_unref);
    g_clear_pointer(&graph->nodes, g_ptr_array_unref);
    g_clear_pointer(&graph->weights, g_hash_table_unref);
    g_clear_pointer(&graph->lines, g_hash_table_unref);
}

static uint64_t add_to(GHashTable *table, void *key, uint64_t ns) {
    ns += GPOINTER_TO_SIZE(g_hash_table_lookup(table, key));
    g_hash_table_insert(table, key, GSIZE_TO_POINTER(ns));
    return ns;
}

static void read_page(struct flame_graph *graph, struct trace *trace) {
    uint64_t count = 0, latest_ns = 0;
    TRACE_ROWS (row, trace,
                "SELECT time_ns, weight_ns, stack FROM samples "
                "WHERE loop = ?1 AND time_ns >= ?2 AND time_ns < ?3 ORDER BY time_ns",
                graph->loop, (int64_t)graph->unread.from_ns, (int64_t)graph->unread.to_ns) {
        if (++count > PAGE_SAMPLES && row_count(&row, 0) > latest_ns) {
            graph->unread.from_ns = row_count(&row, 0);
            return;
        }
        latest_ns = row_count(&row, 0);
        add_to(graph->weights, GSIZE_TO_POINTER(row_count(&row, 2)),
               MIN(row_count(&row, 1), 3600 * NS_PER_S));
        graph->samples++;
    }
    graph->unread.from_ns = graph->unread.to_ns;
}

// Equal strings of a trace are one string.
struct flame_node *flame_child(const struct flame_node *node, const struct source_frame *frame) {
    for (guint i = 0; node->children && i < node->children->len; i++) {
        struct flame_node *child = node->children->pdata[i];
        if (child->frame.function == frame->function && child->frame.file == frame->file)
            return child;
    }
    return nullptr;
}

static struct flame_node *add_child(struct flame_graph *graph, struct flame_node *parent,
                                    const struct source_frame *frame) {
    struct flame_node *child = g_new(struct flame_node, 1);
    *child = (struct flame_node){.frame = *frame, .parent = parent, .depth = parent->depth + 1};
    parent->children = parent->children ? parent->children : g_ptr_array_new();
    g_ptr_array_add(parent->children, child);
    g_ptr_array_add(graph->nodes, child);
    graph->depth = MAX(graph->depth, child->depth);
    return child;
}

static void add_stack(struct flame_graph *graph, struct trace *trace, int64_t stack, uint64_t ns) {
    g_autoptr(GArray) frames = trace_stack(trace, stack);
    struct flame_node *node = &graph->root;
    node->total_ns += ns;
    for (guint i = frames->len; i-- > 0;) {
        const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);
        struct flame_node *child = flame_child(node, frame);
        if (!child && graph->nodes->len >= MAX_NODES)
            break;
        node = child ? child : add_child(graph, node, frame);
        node->total_ns += ns;
        const uint64_t line_ns = add_to(
            graph->lines, g_strdup_printf("%p %" G_GINT64_FORMAT, (void *)node, frame->line), ns);
        if (line_ns > node->line_ns ||
            (line_ns == node->line_ns && frame->line < node->frame.line)) {
            node->line_ns = line_ns;
            node->frame.line = frame->line;
        }
    }
    node->self_ns += ns;
}

static int heaviest_first(const void *left, const void *right) {
    const struct flame_node *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return g_strcmp0(a->frame.function, b->frame.function);
}

static void place_children(struct flame_node *node) {
    if (!node->children)
        return;
    g_ptr_array_sort(node->children, heaviest_first);
    uint64_t offset_ns = node->offset_ns;
    for (guint i = 0; i < node->children->len; i++) {
        struct flame_node *child = node->children->pdata[i];
        child->offset_ns = offset_ns;
        offset_ns += child->total_ns;
    }
}

static void finish(struct flame_graph *graph) {
    place_children(&graph->root);
    for (guint i = 0; i < graph->nodes->len; i++) // A parent was made before its children.
        place_children(graph->nodes->pdata[i]);
    g_hash_table_remove_all(graph->lines);
    graph->done = true;
}

bool flame_graph_work(struct flame_graph *graph, struct trace *trace, uint64_t deadline_ns) {
    if (graph->done)
        return false;
    while (graph->unread.from_ns < graph->unread.to_ns) {
        if (monotonic_ns() >= deadline_ns)
            return true;
        read_page(graph, trace);
    }
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, graph->weights);
    for (void *stack, *ns; g_hash_table_iter_next(&stacks, &stack, &ns);) {
        add_stack(graph, trace, (int64_t)GPOINTER_TO_SIZE(stack), GPOINTER_TO_SIZE(ns));
        g_hash_table_iter_remove(&stacks);
        if (monotonic_ns() >= deadline_ns)
            return true;
    }
    finish(graph);
    return false;
}

struct flame_node *flame_node_at(struct flame_graph *graph, int depth, uint64_t offset_ns) {
    for (guint i = 0; i < graph->nodes->len; i++) {
        struct flame_node *node = graph->nodes->pdata[i];
        if (node->depth == depth && offset_ns - node->offset_ns < node->total_ns)
            return node;
    }
    return depth == 0 ? &graph->root : nullptr;
}

struct flame_node *flame_neighbour(const struct flame_graph *graph, const struct flame_node *node,
                                   int direction) {
    struct flame_node *best = nullptr;
    int64_t least_ns = INT64_MAX;
    for (guint i = 0; i < graph->nodes->len; i++) {
        struct flame_node *other = graph->nodes->pdata[i];
        const int64_t distance_ns = direction * (int64_t)(other->offset_ns - node->offset_ns);
        if (other->depth == node->depth && distance_ns > 0 && distance_ns < least_ns) {
            best = other;
            least_ns = distance_ns;
        }
    }
    return best;
}
