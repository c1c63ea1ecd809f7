#include "collector/stacks/culprit.h"

#include "collector/stacks/tally.h"

// The user's functions, by the path that called them. A recursive call leads back to the node that
// the function already has on the path, so that the depth of a recursion does not split a callee.
struct node {
    const struct frame *function;
    struct node *parent, *first_child, *next_sibling;
    uint64_t weight_ns;
};

struct tree {
    struct node root;
    GPtrArray *nodes;
};

static bool is_users(const struct frame *frame) {
    return frame->owner != OWNER_RUNTIME;
}

static struct node *node_on_path(struct node *node, const struct frame *frame) {
    while (node->function && !same_function(node->function, frame))
        node = node->parent;
    return node->function ? node : NULL;
}

static struct node *enter(struct tree *tree, struct node *parent, const struct frame *frame) {
    struct node *node = node_on_path(parent, frame);
    if (node)
        return node;
    for (node = parent->first_child; node; node = node->next_sibling) {
        if (same_function(node->function, frame))
            return node;
    }
    node = g_new(struct node, 1);
    *node = (struct node){frame, parent, .next_sibling = parent->first_child};
    parent->first_child = node;
    g_ptr_array_add(tree->nodes, node);
    return node;
}

// A stack that lost its outer frames goes on from where its outermost function was first seen.
static struct node *graft(struct tree *tree, const struct frame *frame) {
    for (guint i = 0; i < tree->nodes->len; i++) {
        struct node *node = tree->nodes->pdata[i];
        if (same_function(node->function, frame))
            return node;
    }
    return enter(tree, &tree->root, frame);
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
    struct node *parent = place_stack(tree, stack->caller, cut);
    if (!is_users(stack->frame))
        return parent;
    return cut && parent == &tree->root ? graft(tree, stack->frame)
                                        : enter(tree, parent, stack->frame);
}

static void place_samples(struct tree *tree, const struct sample *samples, size_t count, bool cut,
                          struct node **leaves) {
    for (size_t i = 0; i < count; i++) {
        if (stack_is_cut(samples[i].stack) != cut)
            continue;
        leaves[i] = place_stack(tree, samples[i].stack, cut);
        for (struct node *node = leaves[i]; node && leaves[i]->function; node = node->parent)
            node->weight_ns += samples[i].weight_ns;
    }
}

static const struct node *heaviest_child(const struct node *node) {
    const struct node *heaviest = node->first_child;
    for (const struct node *child = heaviest; child; child = child->next_sibling) {
        if (child->weight_ns >= heaviest->weight_ns)
            heaviest = child;
    }
    return heaviest;
}

static const struct node *choose_node(const struct node *root) {
    const struct node *node = heaviest_child(root);
    for (const struct node *child;
         node && (child = heaviest_child(node)) && 2 * child->weight_ns >= root->weight_ns;)
        node = child;
    return node;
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
    struct visit visit = {leaf ? stack : NULL, NULL};
    for (; visit.call; visit.call = visit.call->caller) {
        if (same_function(visit.call->frame, node->function))
            break;
        if (!visit.callee || is_users(visit.call->frame) || is_telling(visit.call->frame->function))
            visit.callee = visit.call->frame;
    }
    return visit;
}

static const struct frame *nearest_application_frame(const struct stack *stack) {
    while (stack && stack->frame->owner != OWNER_APPLICATION)
        stack = stack->caller;
    return stack ? stack->frame : NULL;
}

static void describe_node(const struct node *node, const struct sample *samples, size_t count,
                          struct node *const *leaves, struct culprit *culprit) {
    struct tally lines = {0}, callees = {0}, stacks = {0};
    const struct frame *any_frame = NULL;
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
    culprit->native_call = tally_finish(&callees, node->weight_ns / 2);
    for (size_t i = 0; i < count; i++) {
        const struct visit visit = find_visit(samples[i].stack, leaves[i], node);
        if (visit.call && visit.call->frame == culprit->frame)
            tally_add(&stacks, samples[i].stack, samples[i].weight_ns);
    }
    culprit->stack = tally_finish(&stacks, 0);
    if (culprit->stack && culprit->frame->owner == OWNER_DEPENDENCY)
        culprit->caller = nearest_application_frame(find_visit(culprit->stack, node, node).call);
}

static const struct stack *most_sampled_stack(const struct sample *samples, size_t count) {
    struct tally stacks = {0};
    for (size_t i = 0; i < count; i++)
        tally_add(&stacks, samples[i].stack, samples[i].weight_ns);
    return tally_finish(&stacks, 0);
}

struct culprit find_culprit(const struct sample *samples, size_t count) {
    struct tree tree = {.nodes = g_ptr_array_new_with_free_func(g_free)};
    struct node **leaves = g_new0(struct node *, count);
    place_samples(&tree, samples, count, false, leaves);
    place_samples(&tree, samples, count, true, leaves);

    struct culprit culprit = {0};
    const struct node *node = choose_node(&tree.root);
    if (node) {
        describe_node(node, samples, count, leaves, &culprit);
        uint64_t total_ns = 0;
        for (size_t i = 0; i < count; i++)
            total_ns += samples[i].stack ? samples[i].weight_ns : 0;
        culprit.share = total_ns ? (double)node->weight_ns / (double)total_ns : 0;
    } else {
        culprit.stack = most_sampled_stack(samples, count);
    }
    g_free(leaves);
    g_ptr_array_unref(tree.nodes);
    return culprit;
}
