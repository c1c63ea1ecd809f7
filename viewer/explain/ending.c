#include "viewer/explain/ending.h"

#include "common/units.h"
#include "viewer/explain/words.h"

#include <sys/wait.h>

enum { PLACES_SHOWN = 5 };

static struct step *add_told(struct step *parent, enum step_type type, char *text, char *remark) {
    struct step *step = step_new(type, WEIGHT_MATTERS);
    step->text = g_string_new(text);
    step->remark = remark;
    g_free(text);
    g_queue_push_tail_link(&parent->children, &step->link);
    return step;
}

// The libuv handle behind a task, as the table `handles` names it.
static const char *handle_of(const struct task *task) {
    static const char *const types[][2] = {{"TCP", "tcp"},          {"PIPE", "pipe"},
                                           {"TTY", "tty"},          {"UDP", "udp"},
                                           {"PROCESS", "process"},  {"SIGNAL", "signal"},
                                           {"FSEVENT", "fs_event"}, {"STATWATCHER", "fs_poll"}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_prefix(task->type, types[i][0]))
            return types[i][1];
    }
    return task->delay_ms ? "timer" : "";
}

static gint by_age(gconstpointer a, gconstpointer b) {
    const uint64_t first = ((const struct task *)a)->serial,
                   second = ((const struct task *)b)->serial;
    return (first > second) - (first < second);
}

// One step for each place in the program that made such a handle.
static void add_holders(const struct story *story, struct step *parent, const char *handle) {
    g_autoptr(GList) holders = g_list_sort(g_hash_table_get_values(story->holders), by_age);
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (const GList *each = holders; each; each = each->next) {
        const struct task *task = each->data;
        if (strcmp(handle_of(task), handle) != 0 || !g_hash_table_add(seen, (gpointer)task->place))
            continue;
        if (g_hash_table_size(seen) <= PLACES_SHOWN)
            add_told(parent, STEP_HOLDS, g_strdup(task_name(task)), nullptr)->place = task->place;
    }
    if (g_hash_table_size(seen) > PLACES_SHOWN)
        add_told(parent, STEP_HOLDS,
                 g_strdup_printf("… and more, from %u other places",
                                 g_hash_table_size(seen) - PLACES_SHOWN),
                 nullptr);
}

static char *handle_detail(const char *type, const struct row *row, int column) {
    if (!row_known(row, column))
        return nullptr;
    const bool is_own_word = strcmp(type, "signal") == 0 || strcmp(type, "process") == 0;
    return g_strdup_printf("%s%s %" G_GINT64_FORMAT, row_count(row, 1) > 1 ? "such as " : "",
                           is_own_word ? type : "descriptor", row_int(row, column));
}

static void add_live_handles(const struct story *story, struct step *end) {
    TRACE_ROWS (row, story->trace,
                "SELECT type, count, detail FROM handles WHERE loop = ?1 AND count > 0 LIMIT 32",
                story->loop->id) {
        const char *type = row_text(&row, 0) ? row_text(&row, 0) : "unknown";
        const uint64_t count = row_count(&row, 1);
        char *text = g_strdup_printf("kept alive by %s %s%s%s", format_count(count).text, type,
                                     strcmp(type, "request") == 0 ? "" : " handle", plural(count));
        add_holders(story, add_told(end, STEP_HOLDS, text, handle_detail(type, &row, 2)), type);
    }
}

static void add_unrun_timers(const struct story *story, struct step *end) {
    struct step *timers = add_told(end, STEP_HOLDS, g_strdup("left unrun"), nullptr);
    add_holders(story, timers, "timer");
    if (!timers->children.length)
        step_free(g_queue_pop_tail_link(&end->children)->data);
}

static const char *cause_of(const struct story *story, bool killed) {
    switch (story->end) {
    case END_NEVER_RAN:
        return "the loop never ran";
    case END_RUNNING:
        return killed ? "the loop was busy" : "the process ended in the middle of an iteration";
    case END_WAITING:
        return "the loop was waiting, and would have gone on";
    case END_NOTHING_LEFT:
        return "no referenced handle or request is left";
    case END_RETURNED_ALIVE:
        return story_is_node(story) ? "it was stopped with work left"
                                    : "uv_run returned with work left, for uv_stop or its mode";
    case END_EXIT_CALLED:
        return "process.exit does not wait for the loop";
    case END_UNCAUGHT:
        return "nothing caught the exception";
    case END_UNKNOWN:
        break;
    }
    return "the last events were lost";
}

void add_ending(struct story *story, const struct explain_options *options) {
    const struct step *last = step_last(story->tree.root);
    if (story->tearing_down && last && last->type == STEP_QUIET)
        step_free(g_queue_pop_tail_link(&story->tree.root->children)->data);
    const int status = options->wait_status;
    const bool is_command =
        story->loop->parent_pid == options->launcher && story->loop->role == ROLE_MAIN;
    const bool killed = is_command && WIFSIGNALED(status);
    const char *signal_name = killed ? sigabbrev_np(WTERMSIG(status)) : nullptr;
    char *text = !is_command   ? g_strdup("end")
                 : signal_name ? g_strconcat("end, by SIG", signal_name, nullptr)
                 : killed      ? g_strdup_printf("end, by signal %d", WTERMSIG(status))
                               : g_strdup_printf("end, exit status %d", WEXITSTATUS(status));
    struct step *end =
        add_told(story->tree.root, STEP_END, text, g_strdup(cause_of(story, killed)));
    if (story->end == END_WAITING || story->end == END_RETURNED_ALIVE ||
        (story->end == END_RUNNING && killed))
        add_live_handles(story, end);
    else if (story->end == END_EXIT_CALLED || story->end == END_UNCAUGHT)
        add_unrun_timers(story, end);
}
