// The steps that notes add to a story: tasks, what queued them, and printed lines.
#include "common/units.h"
#include "viewer/explain/story.h"

enum { LINE_BYTES = 400, MAX_OPEN_STEPS = 200, MAX_HOLDERS = 10000 };

struct note {
    uint64_t operands[NOTE_MAX_OPERANDS]; // Its own, then zeros.
    size_t operand_count;
    const char *text, *text_end;
};

// The next of the texts that NULs keep apart, as a string of the story's.
static const char *next_text(struct story *story, struct note *note) {
    const size_t length = strnlen(note->text, (size_t)(note->text_end - note->text));
    char text[EVENT_MAX_TEXT + 1];
    memcpy(text, note->text, length);
    text[length] = '\0';
    note->text = MIN(note->text + length + 1, note->text_end);
    return g_string_chunk_insert_const(story->strings, text);
}

static const struct place *place_at(const struct story *story, uint64_t id) {
    return id < story->places->len ? story->places->pdata[id] : nullptr;
}

static void define_place(struct story *story, struct note *note) {
    const uint64_t id = note->operands[PLACE_ID];
    if (!id || id >= NOTE_MAX_PLACES || place_at(story, id))
        return;
    struct code_place generated = {
        .line = (uint32_t)note->operands[PLACE_LINE],
        .column = (uint32_t)note->operands[PLACE_COLUMN],
        .function_line = (uint32_t)note->operands[PLACE_FUNCTION_LINE],
        .function_column = (uint32_t)note->operands[PLACE_FUNCTION_COLUMN],
    };
    generated.function = next_text(story, note);
    generated.file = next_text(story, note);
    struct place *place = g_new(struct place, 1);
    *place = (struct place){story->finder->in_script(story->finder->context, &generated),
                            next_text(story, note), note->operands[PLACE_UNDER_TOP_LEVEL]};
    if (id >= story->places->len)
        g_ptr_array_set_size(story->places, (gint)id + 1);
    story->places->pdata[id] = place;
}

const struct place *story_native_place(struct story *story, const char *module,
                                       const uint64_t *offsets, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *key = g_strdup_printf("%" G_GINT64_MODIFIER "x %s", offsets[i], module);
        struct place *place = g_hash_table_lookup(story->native_places, key);
        if (place) {
            g_free(key);
        } else {
            place = g_new0(struct place, 1);
            if (story->finder->in_module(story->finder->context, module, offsets[i], &place->code))
                place->api = "";
            g_hash_table_insert(story->native_places, key, place);
        }
        if (place->api)
            return place;
    }
    return nullptr;
}

static struct task read_task(struct story *story, struct note *note) {
    const uint64_t *operands = note->operands;
    const uint64_t due_ns = operands[TASK_DUE_MS] * NS_PER_MS;
    struct task task = {
        .id = operands[TASK_ID],
        .serial = operands[TASK_SERIAL],
        .delay_ms = operands[TASK_DELAY_MS],
        .due_ns = due_ns - MIN(due_ns, trace_info(story->trace)->origin_ns),
        .kind = (enum task_kind)MIN(operands[TASK_KIND], TASK_IO),
        .origin = (enum task_origin)(operands[TASK_ORIGIN] % TASK_ORIGIN_COUNT),
        .woken = operands[TASK_WOKEN],
        .place = place_at(story, operands[TASK_PLACE]),
        .wake_place = place_at(story, operands[TASK_WAKE_PLACE]),
    };
    task.type = next_text(story, note);
    task.function = next_text(story, note);
    return task;
}

// The step that code at `place` is running in. A module's top level has no task of its own.
static struct step *running_step(struct story *story, const struct place *place) {
    struct step *top = story_parent(story);
    if (!place || !place->under_top_level)
        return top;
    if (top->type == STEP_PHASE || top->type == STEP_CALLBACK || top->type == STEP_DRAIN) {
        story_open(story, step_new(STEP_SCRIPT, WEIGHT_MATTERS));
    } else if (top->type == STEP_TASK && top->task.origin != ORIGIN_PROGRAM) {
        top->place = place;
    }
    return story_top(story);
}

static void add_action(struct story *story, enum step_type type, enum weight weight,
                       const struct place *place, const struct task *task) {
    struct step *step = step_new(type, weight);
    step->place = place;
    if (task)
        step->task = *task;
    // The runtime's tasks may have their place from a call that is long over.
    const bool runs_there = !task || task->origin == ORIGIN_PROGRAM;
    tree_add(&story->tree, running_step(story, runs_there ? place : nullptr), step);
}

static enum weight weight_of(const struct task *task) {
    return task->origin == ORIGIN_PROGRAM ? WEIGHT_MATTERS : WEIGHT_HOUSEKEEPING;
}

static void begin_task(struct story *story, const struct task *task) {
    struct step *parent = story_parent(story);
    if (story->open->len > MAX_OPEN_STEPS)
        return;
    const bool is_request =
        task->kind == TASK_IO && task->place && strcmp(task->type, "MESSAGEPORT") != 0;
    struct step *step = step_new(STEP_TASK, is_request ? WEIGHT_MATTERS : weight_of(task));
    step->task = *task;
    if (parent->timing && parent->timing->has_job && task->kind == TASK_IO) {
        step_timing(step)->has_job = true;
        step->timing->job = parent->timing->job;
        parent->timing->has_job = false;
    }
    story_open(story, step);
    if (task->due_ns)
        story_find_blocker(story, step, task->due_ns);
    races_task_begins(&story->races, step, story->noting_ns);
    if (story->end == END_UNCAUGHT) // A handler has caught it after all.
        story->end = END_RUNNING;
}

static void take_task_note(struct story *story, enum note_topic topic, struct note *note) {
    const struct task task = read_task(story, note);
    if (topic == NOTE_BEGIN) {
        begin_task(story, &task);
    } else if (topic == NOTE_QUEUED) {
        races_queued(&story->races, &task, story->now_ns, story->noting_ns);
        add_action(story, STEP_QUEUES, weight_of(&task), task.woken ? task.wake_place : task.place,
                   &task);
    } else if (topic == NOTE_CANCELLED) {
        races_cancelled(&story->races, &task);
        add_action(story, STEP_CANCELS, weight_of(&task), task.wake_place, &task);
    } else if (topic == NOTE_RELEASES) {
        g_hash_table_remove(story->holders, &task.serial);
    } else if (g_hash_table_size(story->holders) < MAX_HOLDERS) {
        struct task *holder = g_memdup2(&task, sizeof task);
        g_hash_table_replace(story->holders, &holder->serial, holder);
    }
}

// Keeps the beginning of a line, and counts the rest. A NUL would end the string.
static void extend_line(struct step *line, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        const bool in_character = (bytes[i] & 0xc0) == 0x80 && line->text->len < LINE_BYTES + 3;
        if (line->count || (line->text->len >= LINE_BYTES && !in_character))
            line->count++;
        else if (bytes[i])
            g_string_append_c(line->text, bytes[i]);
        else
            g_string_append(line->text, "\\x00");
    }
}

// `unfinished` marks a line that has had no line end yet.
static struct step *open_line(const struct step *parent, const struct note *note) {
    struct step *last = step_last(parent);
    const bool goes_on = last && last->type == STEP_PRINTS && last->unfinished &&
                         last->detail == note->operands[WRITE_DESCRIPTOR];
    return goes_on ? last : nullptr;
}

static void add_to_headline(struct story *story, const struct step *line, bool is_new) {
    if (!is_new && story->headline_has_latest)
        g_ptr_array_remove_index(story->first_lines, story->first_lines->len - 1);
    story->headline_has_latest = story->first_lines->len < HEADLINE_LINES;
    if (story->headline_has_latest)
        g_ptr_array_add(story->first_lines, g_strdup(line->text->str));
}

// What another thread prints is noted only with the loop's next line, whose callback it precedes.
static struct step *step_before_callback(struct story *story) {
    struct step *step = story_parent(story);
    for (guint i = story->open->len - 1; step->type != STEP_PHASE && !step->lines && i;)
        step = story->open->pdata[--i];
    return step;
}

static void take_write(struct story *story, struct note *note) {
    const struct place *caller = g_steal_pointer(&story->native_caller);
    const struct place *place = caller ? caller : place_at(story, note->operands[WRITE_PLACE]);
    struct step *parent = note->operands[WRITE_ROUTE] == ROUTE_OFF_LOOP
                              ? step_before_callback(story)
                              : running_step(story, place);
    for (const char *at = note->text; at < note->text_end;) {
        const char *newline = memchr(at, '\n', (size_t)(note->text_end - at));
        struct step *line = open_line(parent, note);
        const bool is_new = !line;
        if (is_new) {
            line = step_new(STEP_PRINTS, WEIGHT_MATTERS);
            line->detail = (uint32_t)note->operands[WRITE_DESCRIPTOR];
            line->value = (int64_t)note->operands[WRITE_ROUTE];
            line->place = place;
            line->text = g_string_new(nullptr);
            line->lines = 1;
        }
        extend_line(line, at, (size_t)((newline ? newline : note->text_end) - at));
        line->unfinished = !newline;
        at = newline ? newline + 1 : note->text_end;
        if (at == note->text_end)
            line->count += note->operands[WRITE_OMITTED_BYTES];
        add_to_headline(story, line, is_new);
        if (is_new)
            tree_add(&story->tree, parent, line);
    }
    story->native_caller = note->text_end - note->text == EVENT_MAX_TEXT ? caller : nullptr;
}

static void end_task(struct story *story) {
    if (story_top(story)->type == STEP_SCRIPT)
        story_close(story);
    if (story_top(story)->type == STEP_TASK)
        story_close(story);
}

void story_take_note(struct story *story, const struct event *event) {
    if (event->operand_count < NOTE_HEADER_OPERANDS)
        return;
    struct note note = {
        .operand_count = MIN(event->operand_count - NOTE_HEADER_OPERANDS, NOTE_MAX_OPERANDS),
        .text = event->text,
        .text_end = event->text + event->text_length,
    };
    memcpy(note.operands, event->operands + NOTE_HEADER_OPERANDS,
           note.operand_count * sizeof *note.operands);
    story->noting_ns = event->operands[NOTE_COST_NS];
    const uint64_t topic = event->operands[NOTE_TOPIC];
    if (topic == NOTE_PLACE) {
        define_place(story, &note);
    } else if (topic == NOTE_CALLERS) {
        story->native_caller =
            story_native_place(story, next_text(story, &note), note.operands, note.operand_count);
    } else if (topic == NOTE_WRITE) {
        take_write(story, &note);
    } else if (topic >= NOTE_QUEUED && topic <= NOTE_RELEASES) {
        take_task_note(story, (enum note_topic)topic, &note);
    } else if (topic == NOTE_END) {
        end_task(story);
    } else if (topic == NOTE_EXIT) {
        add_action(story, STEP_EXITS, WEIGHT_MATTERS, place_at(story, note.operands[0]), nullptr);
        story->end = story->end == END_UNCAUGHT ? END_UNCAUGHT : END_EXIT_CALLED;
    } else if (topic == NOTE_UNFOLLOWED) {
        story->unfollowed_from = MIN(story->unfollowed_from, story->iteration);
    } else if (topic == NOTE_UNCAUGHT) {
        add_action(story, STEP_THROWS, WEIGHT_MATTERS, nullptr, nullptr);
        story->end = END_UNCAUGHT;
    }
}
