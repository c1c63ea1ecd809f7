#include "viewer/explain/words.h"

#include "common/units.h"
#include "schemas/names.h"
#include "viewer/wording.h"

#include <unistd.h>

void narrator_start(struct narrator *narrator, const struct story *story) {
    *narrator = (struct narrator){story, g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
                                  g_hash_table_new(nullptr, nullptr)};
}

void narrator_finish(struct narrator *narrator) {
    g_hash_table_unref(narrator->letters);
    g_hash_table_unref(narrator->told);
}

const char *narrator_letter(const struct narrator *narrator, uint64_t task_id) {
    return g_hash_table_lookup(narrator->letters, GSIZE_TO_POINTER(task_id));
}

// A to Z, then A2 to Z2, and so on.
static const char *give_letter(struct narrator *narrator, uint64_t task_id) {
    enum { LETTERS = 26 };
    const guint count = g_hash_table_size(narrator->letters);
    const char letter = (char)('A' + count % LETTERS);
    if (!narrator_letter(narrator, task_id))
        g_hash_table_insert(narrator->letters, GSIZE_TO_POINTER(task_id),
                            count < LETTERS ? g_strdup_printf("%c", letter)
                                            : g_strdup_printf("%c%u", letter, count / LETTERS + 1));
    return narrator_letter(narrator, task_id);
}

char *place_text(const struct place *place) {
    return place ? frame_place(
                       &(struct source_frame){.file = place->code.file, .line = place->code.line})
                 : nullptr;
}

static char *function_and_place(const struct place *place) {
    g_autofree char *where = place_text(place);
    if (!where || !place->code.function || !*place->code.function)
        return g_steal_pointer(&where);
    return g_strconcat(where, " ", place->code.function, nullptr);
}

static const char *resource_name(const char *type) {
    static const char *const names[][2] = {
        {"TCPWRAP", "socket"},
        {"TCPSERVERWRAP", "server"},
        {"TCPCONNECTWRAP", "connect"},
        {"PIPEWRAP", "pipe"},
        {"PIPESERVERWRAP", "server"},
        {"PIPECONNECTWRAP", "connect"},
        {"TTYWRAP", "terminal"},
        {"UDPWRAP", "UDP socket"},
        {"UDPSENDWRAP", "send"},
        {"WRITEWRAP", "write"},
        {"SHUTDOWNWRAP", "shutdown"},
        {"PROCESSWRAP", "child process"},
        {"SIGNALWRAP", "signal"},
        {"FSEVENTWRAP", "file watcher"},
        {"STATWATCHER", "file watcher"},
        {"FSREQCALLBACK", "file request"},
        {"FSREQPROMISE", "file request"},
        {"FILEHANDLECLOSEREQ", "file request"},
        {"GETADDRINFOREQWRAP", "name lookup"},
        {"HTTPINCOMINGMESSAGE", "HTTP request"},
        {"HTTPCLIENTREQUEST", "HTTP response"},
        {"MESSAGEPORT", "message port"},
        {"WORKER", "worker"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(type, names[i][0]) == 0)
            return names[i][1];
    }
    return nullptr;
}

static const char *api_of(const struct task *task) {
    const char *api = task->place ? task->place->api : "";
    const char *dot = strrchr(api, '.');
    return dot ? dot + 1 : api;
}

const char *task_name(const struct task *task) {
    static const char *const names[] = {
        [TASK_TIMER] = "setTimeout",         [TASK_INTERVAL] = "setInterval",
        [TASK_IMMEDIATE] = "setImmediate",   [TASK_TICK] = "nextTick",
        [TASK_MICROTASK] = "queueMicrotask", [TASK_REACTION] = "promise job",
        [TASK_ADOPTION] = "adoption"};
    const char *api = api_of(task), *resource = resource_name(task->type);
    if (task->kind == TASK_REACTION && task->origin == ORIGIN_PROGRAM)
        return *api ? api : "await";
    if (task->kind != TASK_IO)
        return names[task->kind];
    if (*api && (!resource || g_str_has_prefix(task->type, "FS")))
        return api;
    return resource ? resource : task->type;
}

static void word_task(struct narrator *narrator, const struct step *step, struct phrase *phrase) {
    const struct task *task = &step->task;
    if (step->place) {
        phrase->what = g_strdup("script");
        return;
    }
    const bool is_programs = task->origin == ORIGIN_PROGRAM && task->kind != TASK_ADOPTION;
    const char *letter = is_programs || (task->kind == TASK_IO && task->place)
                             ? give_letter(narrator, task->id)
                             : nullptr;
    GString *what = g_string_new(letter ? letter
                                 : task->kind == TASK_IO || task->kind == TASK_ADOPTION ||
                                         (task->kind == TASK_REACTION && task->place)
                                     ? ""
                                     : "Node's");
    g_string_append_printf(what, "%s%s", what->len ? " " : "", task_name(task));
    if (*task->function && (is_programs || narrator->story->tree.all))
        g_string_append_printf(what, " %s", task->function);
    g_autofree char *where = place_text(task->place);
    phrase->what = g_string_free(what, FALSE);
    phrase->where = where ? g_strconcat(letter ? "from " : "for ", where, nullptr) : nullptr;
}

static char *queues_text(struct narrator *narrator, const struct step *step) {
    const struct task *task = &step->task;
    if (task->origin != ORIGIN_PROGRAM)
        return g_strconcat("Node queues its ", task_name(task), nullptr);
    const char *letter = give_letter(narrator, task->id), *name = task_name(task);
    if (task->woken)
        return g_strconcat("settling queues ", letter, nullptr);

    if (task->kind != TASK_IO)
        return g_strconcat(name, " queues ", letter, nullptr);
    if (!*api_of(task) || strcmp(name, api_of(task)) == 0)
        return g_strconcat(name, " starts ", letter, nullptr);
    return g_strconcat(api_of(task), " starts ", letter, ", its ", name, nullptr);
}

static char *prints_text(const struct step *line) {
    GString *text = g_string_new(line->detail == STDERR_FILENO ? "stderr \"" : "prints \"");
    g_string_append_printf(text, "%s\"", line->text->str);
    if (line->count)
        g_string_append_printf(text, " and %s more", format_size(line->count).text);
    return g_string_free(text, FALSE);
}

static char *wait_text(const struct step *wait) {
    if (wait->value == 0)
        return g_strdup("no wait");
    if (wait->unfinished)
        return g_strdup("waits");
    return g_strconcat("waits ", format_duration(wait->end_ns - wait->start_ns).text, nullptr);
}

static char *sum_text(const struct step *sum) {
    const char *noun = sum->detail ? "iteration" : "step";
    if (sum->type == STEP_QUIET && sum->count == 1)
        return g_strconcat("iteration ", format_count((uint64_t)sum->value).text, nullptr);
    if (sum->type == STEP_QUIET)
        return g_strconcat("iterations ", format_count((uint64_t)sum->value).text, " to ",
                           format_count((uint64_t)sum->value + sum->count - 1).text, nullptr);
    return g_strdup_printf("… %s more %s%s%s", format_count(sum->count).text, noun,
                           plural(sum->count), sum->type == STEP_REPEATS ? " like it" : "");
}

static const char *phase_text(enum phase phase) {
    return phase == PHASE_STARTUP   ? "start-up"
           : phase == PHASE_OUTSIDE ? "outside the loop"
                                    : phase_name(phase);
}

static char *plain_text(struct narrator *narrator, const struct step *step) {
    const struct story *story = narrator->story;
    switch (step->type) {
    case STEP_ITERATION:
        return g_strconcat("iteration ", format_count(step->count).text, nullptr);
    case STEP_PHASE:
        return g_strdup(phase_text((enum phase)step->detail));
    case STEP_WAIT:
        return wait_text(step);
    case STEP_CALLBACK:
        return site_label(trace_site(story->trace, story->loop->id, step->detail));
    case STEP_DRAIN:
        return g_strconcat(queue_label((enum queue)step->detail), " drain", nullptr);
    case STEP_NESTED_RUN:
        return g_strdup("nested loop");
    case STEP_SCRIPT:
        return g_strdup("script");
    case STEP_QUEUES:
        return queues_text(narrator, step);
    case STEP_CANCELS:
        return g_strconcat("cancels ", give_letter(narrator, step->task.id), nullptr);
    case STEP_PRINTS:
        return prints_text(step);
    case STEP_EXITS:
        return g_strdup("process.exit");
    case STEP_THROWS:
        return g_strdup("uncaught exception");
    case STEP_QUIET:
    case STEP_REPEATS:
    case STEP_OMITTED:
        return sum_text(step);
    case STEP_GAP:
        return g_strdup("a gap");
    default:
        return g_strdup(step->text ? step->text->str : "");
    }
}

static enum ink ink_of(const struct step *step) {
    if (step->type == STEP_PHASE)
        return step->children.length ? phase_ink((enum phase)step->detail) : INK_DIM;
    if (step->type == STEP_PRINTS)
        return INK_GOOD;
    if (step->type == STEP_THROWS || step->type == STEP_GAP)
        return INK_BAD;
    if (step->type == STEP_ITERATION || step->type == STEP_END)
        return INK_STRONG;
    return step->type >= STEP_QUIET && step->type <= STEP_OMITTED ? INK_DIM : INK_PLAIN;
}

struct phrase narrate(struct narrator *narrator, const struct step *step,
                      const struct step *parent) {
    struct phrase phrase = {.ink = ink_of(step)};
    if (step->type == STEP_TASK) {
        word_task(narrator, step, &phrase);
    } else {
        phrase.what = plain_text(narrator, step);
        phrase.where =
            step->type == STEP_PRINTS ? function_and_place(step->place) : place_text(step->place);
    }
    give_reason(narrator, step, parent, &phrase);
    return phrase;
}
