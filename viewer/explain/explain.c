#include "viewer/explain/explain.h"

#include "common/units.h"
#include "viewer/explain/ending.h"
#include "viewer/explain/layout.h"
#include "viewer/wording.h"

enum { HEADLINE_BYTES = 120, ROWS_PER_LOOP_SHOWN = 20 };

static void collect_run_tasks(const struct step *step, GHashTable *ids) {
    if (step->type == STEP_TASK)
        g_hash_table_add(ids, GSIZE_TO_POINTER(step->task.id));
    for (const struct step *child = step_first(step); child; child = step_next(child)) {
        collect_run_tasks(child, ids);
    }
}

// Many of Node's resources never call back, such as that of a synchronous hash.
static void drop_idle_requests(struct step *parent, GHashTable *run) {
    for (GList *link = parent->children.head, *next; link; link = next) {
        struct step *step = link->data;
        const bool repeated = link->next && step_at(link->next)->type == STEP_REPEATS;
        next = link->next;
        drop_idle_requests(step, run);
        if (step->type == STEP_QUEUES && step->task.kind == TASK_IO && !repeated &&
            !g_hash_table_contains(run, GSIZE_TO_POINTER(step->task.id))) {
            g_queue_unlink(&parent->children, link);
            step_free(step);
        }
    }
}

static void append_lines(GString *text, const struct story *story) {
    const uint64_t count = story->tree.root->lines;
    size_t bytes = 0;
    bool plain = true;
    for (guint i = 0; i < story->first_lines->len; i++) {
        const char *line = story->first_lines->pdata[i];
        bytes += strlen(line) + 1;
        plain = plain && *line && !strchr(line, ' ');
    }
    if (!count)
        g_string_append(text, " nothing");
    else if (count != story->first_lines->len || bytes > HEADLINE_BYTES)
        g_string_append_printf(text, " %s line%s", format_count(count).text, plural(count));
    else
        for (guint i = 0; i < count; i++)
            g_string_append_printf(text, plain ? "%s %s" : "%s \"%s\"", i && !plain ? "," : "",
                                   (char *)story->first_lines->pdata[i]);
}

static char *headline(const struct narrator *narrator, bool with_pid) {
    const struct story *story = narrator->story;
    const struct races *races = &story->races;
    g_autofree char *label = loop_label(story->loop);
    GString *text = g_string_new(label);
    if (with_pid && story->loop->role == ROLE_MAIN)
        g_string_append_printf(text, " (pid %" G_GINT64_FORMAT ")", story->loop->pid);
    g_string_append(text, " printed");
    append_lines(text, story);
    g_string_append_c(text, '.');
    const char *winner = narrator_letter(narrator, races->first_winner_id);
    const char *loser = narrator_letter(narrator, races->first_loser_id);
    if (races->count == 1 && winner && loser)
        g_string_append_printf(text, " One step was a race: %s before %s.", winner, loser);
    else if (races->count)
        g_string_append_printf(text, " The clock decided %s race%s.",
                               format_count(races->count).text, plural(races->count));
    return g_string_free(text, FALSE);
}

static void print_caveats(const struct story *story, struct terminal terminal, FILE *out) {
    TRACE_ROWS (row, story->trace,
                "SELECT feature, reason FROM degraded "
                "WHERE loop = ?1 AND feature NOT IN ('stacks', 'source', 'requests') LIMIT 8",
                story->loop->id) {
        g_autofree char *text = g_strconcat("Not traced in full: ", row_text(&row, 1), nullptr);
        print_paragraph(text, INK_WARNING, terminal, out);
    }
    if (story->unfollowed_from != UINT64_MAX)
        print_paragraph("Jobs came too fast to follow each one. What the others printed is under "
                        "their drain or callback.",
                        INK_DIM, terminal, out);
    if (story->tree.omitted)
        print_paragraph("Some steps are left out. A higher --limit shows more.", INK_DIM, terminal,
                        out);
}

static void print_story(struct story *story, const struct explain_options *options, bool with_pid,
                        FILE *out) {
    const struct terminal terminal = terminal_of(out);
    if (!options->all && !story->tree.omitted) {
        g_autoptr(GHashTable) run = g_hash_table_new(nullptr, nullptr);
        collect_run_tasks(story->tree.root, run);
        g_autoptr(GList) holders = g_hash_table_get_values(story->holders);
        for (const GList *each = holders; each; each = each->next)
            g_hash_table_add(run, GSIZE_TO_POINTER(((const struct task *)each->data)->id));
        drop_idle_requests(story->tree.root, run);
    }
    add_ending(story, options);
    struct narrator narrator;
    narrator_start(&narrator, story);
    struct layout *layout = layout_open(&narrator, terminal);
    g_autofree char *text = headline(&narrator, with_pid);
    print_paragraph(text, INK_STRONG, terminal, out);
    fputc('\n', out);
    layout_print(layout, out);
    print_caveats(story, terminal, out);
    layout_close(layout);
    narrator_finish(&narrator);
}

void print_explanation(struct trace *trace, const struct explain_options *options, FILE *out) {
    size_t count, shown = 0, read = 0;
    const struct loop *loops = trace_loops(trace, &count);
    for (; read < count && shown <= options->row_limit / ROWS_PER_LOOP_SHOWN; read++) {
        struct story *story = story_read(trace, &loops[read], options);
        if (!read || story->tree.root->weight == WEIGHT_MATTERS) {
            if (shown++)
                fputc('\n', out);
            print_story(story, options, loops[0].process != loops[count - 1].process, out);
        }
        story_free(story);
    }
    if (read < count)
        fprintf(out, "\n%s more loop%s left out. A higher --limit shows more.\n",
                format_count(count - read).text, count - read == 1 ? " is" : "s are");
}
