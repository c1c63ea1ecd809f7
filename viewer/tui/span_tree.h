// Spans as a tree of bounded size: where there are too many, those of one kind become one node.
#pragma once

#include "viewer/tui/model.h"
#include "viewer/tui/reading.h"

struct node_list {
    struct span_node *head, *tail;
    uint32_t length;
    bool merged; // It has one node for each kind of span.
};

struct span_node {
    struct span span; // The longest of those that it stands for.
    uint64_t count, total_ns, total_jobs;
    struct node_list children;
    struct span_node *next;
    bool folded;
};

struct span_tree {
    struct node_list levels[STATE_MAX_DEPTH + 2]; // Spans whose parent has not ended yet.
    uint32_t max_siblings, node_count, depth;
    bool merged, has_gap;
    struct scan_gap gap; // The first.
    struct reading reading;
    struct window time;
    struct subject subject;
};

// Starts to read the subject's spans that touch `time`.
void span_tree_start(struct span_tree *tree, const struct model *model, struct window time,
                     uint32_t max_siblings);
bool span_tree_work(struct span_tree *tree, uint64_t deadline_ns); // True if there is more.
void span_tree_clear(struct span_tree *tree);
struct scan_range subject_range(const struct subject *subject, struct window time);

struct span_row {
    struct span_node *node;
    uint32_t depth;
    uint32_t guides; // Bit N: a later row is a sibling of this row's ancestor at depth N.
};

// struct span_row, in order. With more than `max_rows`, the shortest spans are left out.
GArray *span_tree_rows(const struct span_tree *tree, uint32_t max_rows);

// Says why there are no rows: they are being read, or the detail is missing. For g_free.
char *span_tree_excuse(const struct span_tree *tree, const struct model *model);
enum ink span_ink(const struct span *span);
void span_row_draw_label(struct pen *pen, const struct model *model, const struct span_row *row);
struct figure span_row_duration(const struct span_row *row); // With a + if it is a lower bound.
char *span_row_remark(const struct span_row *row);           // For g_free; may be NULL.
