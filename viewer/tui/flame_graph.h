// The stacks that were sampled in a stretch of time, merged into one tree by function.
#pragma once

#include "viewer/stalls.h"
#include "viewer/tui/axis.h"

struct flame_node {
    struct source_frame frame; // With the line that was sampled most.
    struct flame_node *parent;
    GPtrArray *children;          // The heaviest first, once all is read. May be NULL.
    uint64_t offset_ns, total_ns; // Its place across the graph, and its width.
    uint64_t self_ns, line_ns;
    int depth;
};

struct flame_graph {
    struct flame_node root;
    GPtrArray *nodes;    // All but the root, which this owns.
    GHashTable *weights; // Time by stack, for samples that are not in the tree yet.
    GHashTable *lines;   // Time by node and line.
    int64_t loop;
    struct window unread;
    uint64_t samples;
    int depth;
    bool done;
};

void flame_graph_start(struct flame_graph *graph, int64_t loop, struct window time);
bool flame_graph_work(struct flame_graph *graph, struct trace *trace, uint64_t deadline_ns);
void flame_graph_clear(struct flame_graph *graph);

struct flame_node *flame_child(const struct flame_node *node, const struct source_frame *frame);
// The node at that depth that covers the offset, or NULL.
struct flame_node *flame_node_at(struct flame_graph *graph, int depth, uint64_t offset_ns);
// The next node at the same depth, to the right (1) or left (-1); NULL if there is none.
struct flame_node *flame_neighbour(const struct flame_graph *graph, const struct flame_node *node,
                                   int direction);
