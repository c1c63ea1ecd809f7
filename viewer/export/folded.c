// Folded stacks, for flame graphs: a line for each call path, and then its microseconds.
#include "common/text.h"
#include "common/units.h"
#include "viewer/export/call_tree.h"
#include "viewer/wording.h"

#include <inttypes.h>

struct folder {
    FILE *out;
    GString *path;
    size_t path_lengths[CALL_TREE_MAX_DEPTH + 1]; // By depth.
};

static void add_sample(void *tree, const struct export_sample *sample) {
    call_tree_add(tree, sample);
}

// The format has no escapes: a semicolon would split the frame, and a newline the line.
static char *frame_text(const struct call_node *node) {
    const struct source_frame frame = {node->function, *node->file ? node->file : nullptr,
                                       is_anonymous(node) ? node->line : 0};
    g_autofree char *place = frame_place(&frame);
    g_autofree char *text =
        g_strconcat(node->function, place ? " (" : nullptr, place, ")", nullptr);
    return g_strdelimit(text_escape(text, false), ";", ',');
}

static void write_node(void *context, const struct call_node *node) {
    struct folder *folder = context;
    if (!node->depth)
        return;
    g_autofree char *text = frame_text(node);
    g_string_truncate(folder->path, folder->path_lengths[node->depth - 1]);
    g_string_append(folder->path, node->depth > 1 ? ";" : "");
    folder->path_lengths[node->depth] = g_string_append(folder->path, text)->len;
    const uint64_t weight_us = (node->weight_ns + NS_PER_US / 2) / NS_PER_US;
    if (weight_us)
        fprintf(folder->out, "%s %" PRIu64 "\n", folder->path->str, weight_us);
}

void write_folded(struct exporter *exporter) {
    struct call_tree *tree = call_tree_open(exporter);
    visit_profile(exporter, add_sample, tree);
    struct folder folder = {exporter->out, g_string_new(nullptr)};
    call_tree_walk(tree, write_node, &folder);
    g_string_free(folder.path, true);
    call_tree_close(tree);
}
