#include "collector/stacks/culprit.h"

#include "collector/stacks/tally.h"
#include "schemas/names.h"

#include <string.h>

// The user's functions, by the path that called them.
struct node {
    const struct frame *function;
    struct node *parent, *first_child, *next_sibling;
    uint64_t weight_ns;
};

struct tree {
    struct node root;
    // Whether a recursive call leads back to the node that its function already has on the path.
    bool folds;
    GHashTable *nodes;       // By parent and function.
    GHashTable *first_nodes; // By function.
    GHashTable *node_of_stack;
    struct node **leaves; // For each sample, the node of its innermost user frame.
};

static guint hash_function(const void *key) {
    const struct frame *function = key;
    return (g_direct_hash(function->function) * 31 + g_direct_hash(function->file)) * 31 +
           function->function_start;
}

static gboolean equal_functions(const void *left, const void *right) {
    return same_function(left, right);
}

static guint hash_node(const void *key) {
    const struct node *node = key;
    return hash_function(node->function) * 31 + g_direct_hash(node->parent);
}

static gboolean equal_nodes(const void *left, const void *right) {
    const struct node *a = left, *b = right;
    return a->parent == b->parent && same_function(a->function, b->function);
}

static bool is_users(const struct frame *frame) {
    return frame->owner != OWNER_RUNTIME;
}

static struct node *node_on_path(struct node *node, const struct frame *frame) {
    while (node->function && !same_function(node->function, frame))
        node = node->parent;
    return node->function ? node : nullptr;
}

static struct node *enter(struct tree *tree, struct node *parent, const struct frame *frame) {
    struct node *node = tree->folds ? node_on_path(parent, frame) : nullptr;
    if (node || (node = g_hash_table_lookup(tree->nodes, &(struct node){frame, parent})))
        return node;
    node = g_new(struct node, 1);
    *node = (struct node){frame, parent, .next_sibling = parent->first_child};
    parent->first_child = node;
    g_hash_table_add(tree->nodes, node);
    if (!g_hash_table_contains(tree->first_nodes, frame))
        g_hash_table_insert(tree->first_nodes, (void *)frame, node);
    return node;
}

// A stack that lost its outer frames goes on from where its outermost function was first seen.
static struct node *graft(struct tree *tree, const struct frame *frame) {
    struct node *node = g_hash_table_lookup(tree->first_nodes, frame);
    return node ? node : enter(tree, &tree->root, frame);
}

static bool is_uv_run(const struct frame *frame) {
    return frame->language == LANGUAGE_NATIVE && g_strcmp0(frame->function, "uv_run") == 0;
}

// The code that started the loop is under every callback, and to blame for none.
static bool starts_loop(const struct stack *stack) {
    if (!is_uv_run(stack->frame))
        return false;
    while ((stack = stack->caller)) {
        if (stack->frame->language != LANGUAGE_NATIVE || is_uv_run(stack->frame))
            return false;
    }
    return true;
}

// The node of the innermost user frame; the root if there is none.
static struct node *place_stack(struct tree *tree, const struct stack *stack, bool cut) {
    if (!stack || starts_loop(stack))
        return &tree->root;
    struct node *node = g_hash_table_lookup(tree->node_of_stack, stack);
    if (node)
        return node;
    node = place_stack(tree, stack->caller, cut);
    if (is_users(stack->frame))
        node = cut && node == &tree->root ? graft(tree, stack->frame)
                                          : enter(tree, node, stack->frame);
    g_hash_table_insert(tree->node_of_stack, (void *)stack, node);
    return node;
}

static void place_samples(struct tree *tree, const struct sample *samples, size_t count, bool cut) {
    for (size_t i = 0; i < count; i++) {
        if (stack_is_cut(samples[i].stack) != cut)
            continue;
        struct node *leaf = tree->leaves[i] = place_stack(tree, samples[i].stack, cut);
        for (struct node *node = leaf; node && leaf->function; node = node->parent)
            node->weight_ns += samples[i].weight_ns;
    }
}

static void grow_tree(struct tree *tree, const struct sample *samples, size_t count, bool folds) {
    *tree = (struct tree){
        .folds = folds,
        .nodes = g_hash_table_new_full(hash_node, equal_nodes, g_free, nullptr),
        .first_nodes = g_hash_table_new(hash_function, equal_functions),
        .node_of_stack = g_hash_table_new(nullptr, nullptr),
        .leaves = g_new0(struct node *, count),
    };
    place_samples(tree, samples, count, false);
    place_samples(tree, samples, count, true);
}

static void clear_tree(struct tree *tree) {
    g_free(tree->leaves);
    g_hash_table_unref(tree->node_of_stack);
    g_hash_table_unref(tree->first_nodes);
    g_hash_table_unref(tree->nodes);
}

static struct node *heaviest_child(const struct node *node) {
    struct node *heaviest = node->first_child;
    for (struct node *child = heaviest; child; child = child->next_sibling) {
        if (child->weight_ns >= heaviest->weight_ns)
            heaviest = child;
    }
    return heaviest;
}

// The deepest node from `node` down that holds at least half of `whole_ns`.
static struct node *descend(struct node *node, uint64_t whole_ns) {
    for (struct node *child; (child = heaviest_child(node)) && 2 * child->weight_ns >= whole_ns;)
        node = child;
    return node;
}

// A framework's function is not to blame if it spent most of its time in the application's.
static struct node *prefer_application(struct node *chosen) {
    if (chosen->function->owner == OWNER_APPLICATION)
        return chosen;
    struct node *node = descend(chosen, chosen->weight_ns);
    while (node != chosen && node->function->owner != OWNER_APPLICATION)
        node = node->parent;
    return node;
}

static struct node *choose_node(const struct node *root) {
    struct node *heaviest = heaviest_child(root);
    return heaviest ? prefer_application(descend(heaviest, root->weight_ns)) : nullptr;
}

// Where a sample was in a node's function: the innermost call of it, and what that had called.
struct visit {
    const struct stack *call;
    const struct frame *callee;
};

// Some of Node's functions are wrappers, and what those call says more.
static bool is_telling(const char *name) {
    return name && *name != '(' && !g_str_has_suffix(name, "Wrapper") &&
           !g_str_has_prefix(name, "wrapped");
}

static struct visit find_visit(const struct stack *stack, const struct node *leaf,
                               const struct node *node) {
    while (leaf && leaf != node)
        leaf = leaf->parent;
    struct visit visit = {leaf ? stack : nullptr, nullptr};
    for (; visit.call; visit.call = visit.call->caller) {
        if (same_function(visit.call->frame, node->function))
            break;
        if (!visit.callee || is_users(visit.call->frame) || is_telling(visit.call->frame->function))
            visit.callee = visit.call->frame;
    }
    return visit;
}

// The length of a path up to the end of its package's folder; 0 if it is in no package.
static size_t package_length(const char *file) {
    static const char folder[] = "/node_modules/";
    const char *name = file ? g_strrstr(file, folder) : nullptr;
    if (!name)
        return 0;
    name += sizeof folder - 1;
    const char *end = strchrnul(name, '/');
    return (size_t)((*name == '@' && *end ? strchrnul(end + 1, '/') : end) - file);
}

static bool is_in_other_package(const char *file, const char *than) {
    const size_t length = package_length(file);
    return length && (length != package_length(than) || memcmp(file, than, length) != 0);
}

// A program that npm installed has no application frames, so another package's has to do.
static const struct frame *find_caller(const struct stack *call) {
    const struct frame *other = nullptr;
    for (const struct stack *stack = call; stack; stack = stack->caller) {
        if (stack->frame->owner == OWNER_APPLICATION)
            return stack->frame;
        if (!other && is_in_other_package(stack->frame->file, call->frame->file))
            other = stack->frame;
    }
    return other;
}

static void describe_node(const struct node *node, const struct sample *samples, size_t count,
                          struct node *const *leaves, struct culprit *culprit) {
    struct tally lines = {}, callees = {}, stacks = {};
    const struct frame *any_frame = nullptr;
    for (size_t i = 0; i < count; i++) {
        const struct visit visit = find_visit(samples[i].stack, leaves[i], node);
        if (!visit.call)
            continue;
        any_frame = visit.call->frame;
        if (any_frame->line)
            tally_add(&lines, any_frame, samples[i].weight_ns);
        if (visit.callee && !is_users(visit.callee))
            tally_add(&callees, visit.callee->function, samples[i].weight_ns);
    }
    const struct frame *line = tally_finish(&lines, 0);
    culprit->frame = line ? line : any_frame;
    culprit->native_call = call_as_written(tally_finish(&callees, node->weight_ns / 2));
    for (size_t i = 0; i < count; i++) {
        const struct visit visit = find_visit(samples[i].stack, leaves[i], node);
        if (visit.call && visit.call->frame == culprit->frame)
            tally_add(&stacks, samples[i].stack, samples[i].weight_ns);
    }
    culprit->stack = tally_finish(&stacks, 0);
    if (culprit->stack && culprit->frame && culprit->frame->owner == OWNER_DEPENDENCY)
        culprit->caller = find_caller(find_visit(culprit->stack, node, node).call);
}

static const struct stack *most_sampled_stack(const struct sample *samples, size_t count) {
    struct tally stacks = {};
    for (size_t i = 0; i < count; i++)
        tally_add(&stacks, samples[i].stack, samples[i].weight_ns);
    return tally_finish(&stacks, 0);
}

static struct culprit blame(const struct tree *tree, const struct sample *samples, size_t count) {
    const struct node *node = choose_node(&tree->root);
    if (!node)
        return (struct culprit){.stack = most_sampled_stack(samples, count)};
    uint64_t total_ns = 0;
    for (size_t i = 0; i < count; i++)
        total_ns += samples[i].stack ? samples[i].weight_ns : 0;
    struct culprit culprit = {.share = total_ns ? (double)node->weight_ns / (double)total_ns : 0};
    describe_node(node, samples, count, tree->leaves, &culprit);
    return culprit;
}

// Recursion spreads a hot function over many paths, which folding brings together. But folding
// also stops at a helper such as forEach, if that is called again further down.
static bool is_deeper_unfolded(const struct tree *plain, const struct tree *folded) {
    struct node *in_plain = choose_node(&plain->root);
    const struct node *in_folded = choose_node(&folded->root);
    return in_plain && in_folded && !same_function(in_plain->function, in_folded->function) &&
           node_on_path(in_plain, in_folded->function);
}

struct culprit find_culprit(const struct sample *samples, size_t count) {
    struct tree plain, folded;
    grow_tree(&plain, samples, count, false);
    grow_tree(&folded, samples, count, true);
    const struct culprit culprit =
        blame(is_deeper_unfolded(&plain, &folded) ? &plain : &folded, samples, count);
    clear_tree(&plain);
    clear_tree(&folded);
    return culprit;
}
