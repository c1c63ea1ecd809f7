// The call tree of some samples: phases at the root, then queues, then functions. It is kept in a
// temporary database, because a long profile has more call paths than would fit in our memory.
#pragma once

#include "viewer/export/samples.h"

enum { CALL_TREE_ROOT = 1, CALL_TREE_MAX_DEPTH = 1100 };

struct call_node {
    int64_t id;
    uint32_t depth; // The root's is 0.
    const char *function;
    const char *file; // "" if there is none.
    int64_t line;     // One that was sampled in the function; 0 if unknown.

    const struct call_node *parent; // From call_tree_add() only.
    bool is_code;                   // Not a phase or a queue; likewise.
    uint64_t weight_ns;             // Of the samples that end here; from call_tree_walk() only.
    const char *children;           // Their ids, with commas between; likewise.
};

static inline bool is_anonymous(const struct call_node *node) {
    return g_str_equal(node->function, "(anonymous)");
}

struct call_tree;
struct call_tree *call_tree_open(struct exporter *exporter); // Failures go to the exporter.
void call_tree_close(struct call_tree *tree);

// The sample's innermost node. It and its parents last until the next call.
const struct call_node *call_tree_add(struct call_tree *tree, const struct export_sample *sample);
// Returns the id of the root's child that stands for time without samples.
int64_t call_tree_add_idle(struct call_tree *tree, uint64_t weight_ns);

// Depth first, each node before its children.
typedef void (*node_visitor)(void *context, const struct call_node *node);
void call_tree_walk(struct call_tree *tree, node_visitor visit, void *context);
