#include "viewer/export/chrome_stalls.h"

#include "viewer/export/call_tree.h"
#include "viewer/wording.h"

static void write_stall(struct chrome_writer *writer, struct track track,
                        const struct stall *stall) {
    g_autofree char *headline = stall_headline(writer->exporter->trace, stall);
    g_autofree char *quoted = json_quote(headline);
    g_autofree char *cause = stall_cause_text(stall);
    if (!chrome_slice(writer, track, "stall", quoted, stall->start_ns,
                      stall->start_ns + stall->duration_ns))
        return;
    chrome_number(writer, "stall", (uint64_t)stall->id);
    chrome_text(writer, "cause", cause);
    chrome_text(writer, "function", stall->culprit.function);
    chrome_text(writer, "file", stall->culprit.file);
    if (stall->culprit.line)
        chrome_number(writer, "line", (uint64_t)stall->culprit.line);
    chrome_text(writer, "request", stall->request);
    if (stall->ongoing)
        chrome_number(writer, "ongoing", 1);
}

// One at a time, since there may be millions. A loop's stalls do not overlap.
static int64_t next_stall(struct exporter *exporter, int64_t loop, int64_t *after_ns) {
    TRACE_ROWS (row, exporter->trace,
                "SELECT id, start_ns FROM stalls WHERE loop = ?1 AND start_ns > ?2"
                " AND start_ns < ?4 AND start_ns + duration_ns > ?3 ORDER BY start_ns LIMIT 1",
                loop, *after_ns, (int64_t)exporter->from_ns, (int64_t)exporter->to_ns) {
        const bool advances = row_int(&row, 1) > *after_ns;
        *after_ns = row_int(&row, 1);
        return advances ? row_int(&row, 0) : 0;
    }
    return 0;
}

void write_stall_track(struct chrome_writer *writer, const struct loop *loop, struct track track,
                       const char *name) {
    struct exporter *exporter = writer->exporter;
    int64_t after_ns = INT64_MIN;
    for (int64_t id;
         (id = next_stall(exporter, loop->id, &after_ns)) && exporter_step(exporter, 0);) {
        g_autoptr(GArray) found =
            trace_stalls(exporter->trace, (struct stall_filter){.id = id, .with_startup = true});
        if (name)
            chrome_name_track(writer, track, g_steal_pointer(&name));
        if (found->len)
            write_stall(writer, track, &g_array_index(found, struct stall, 0));
    }
}

struct open_call {
    int64_t node, line;
    uint64_t start_ns;
    char *quoted_function, *file;
};

struct flame_chart {
    struct chrome_writer *writer;
    struct track track;
    const char *name; // NULL once the track has it.
    struct call_tree *tree;
    struct open_call calls[CALL_TREE_MAX_DEPTH];
    size_t depth;
    uint64_t end_ns;
};

static void end_calls(struct flame_chart *chart, size_t kept) {
    for (size_t i = kept; i < chart->depth; i++) {
        struct open_call *call = &chart->calls[i];
        if (chart->name)
            chrome_name_track(chart->writer, chart->track, g_steal_pointer(&chart->name));
        if (chrome_slice(chart->writer, chart->track, "stack", call->quoted_function,
                         call->start_ns, chart->end_ns)) {
            chrome_text(chart->writer, "file", call->file);
            if (call->line)
                chrome_number(chart->writer, "line", (uint64_t)call->line);
        }
        g_free(call->quoted_function);
        g_free(call->file);
    }
    chart->depth = kept;
}

static void add_sample(void *context, const struct export_sample *sample) {
    struct flame_chart *chart = context;
    if (!chart->tree)
        chart->tree = call_tree_open(chart->writer->exporter);
    const struct call_node *path[CALL_TREE_MAX_DEPTH]; // Innermost first.
    size_t count = 0, shared = 0;
    for (const struct call_node *node = call_tree_add(chart->tree, sample); node->is_code;
         node = node->parent)
        path[count++] = node;
    while (sample->start_ns == chart->end_ns && shared < MIN(count, chart->depth) &&
           chart->calls[shared].node == path[count - 1 - shared]->id)
        shared++;
    end_calls(chart, shared);
    for (; chart->depth < count; chart->depth++) {
        const struct call_node *node = path[count - 1 - chart->depth];
        chart->calls[chart->depth] =
            (struct open_call){node->id, node->line, sample->start_ns, json_quote(node->function),
                               g_strdup(node->file)};
    }
    chart->end_ns = sample->end_ns;
}

void write_stack_track(struct chrome_writer *writer, const struct loop *loop, struct track track,
                       const char *name) {
    struct flame_chart chart = {writer, track, name};
    visit_stack_samples(writer->exporter, loop, add_sample, &chart);
    end_calls(&chart, 0);
    if (chart.tree)
        call_tree_close(chart.tree);
}
