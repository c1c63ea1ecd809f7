#include "tracer/explain/preamble.h"

#include "common/units.h"
#include "tracer/explain/native_writes.h"
#include "tracer/explain/note.h"

#include <errno.h>
#include <stdio.h>

static const char explain_notes_js[] = {
#embed "tracer/explain/notes.js"
    , 0};
static const char explain_tasks_js[] = {
#embed "tracer/explain/tasks.js"
    , 0};
static const char explain_output_js[] = {
#embed "tracer/explain/output.js"
    , 0};

// The memory that JavaScript and the natives below share; notes.js has the other view of it.
struct mailbox {
    double time_ms, topic, operand_count, text_length;
    double operands[NOTE_MAX_OPERANDS];
    char text[NOTE_MAX_WRITE_BYTES];
};

#define AS_WORD(name) #name " "

static thread_local struct mailbox *mailbox;
static uint64_t (*loop_now_ms)(const void *loop);

static uint64_t whole(double number, uint64_t limit) {
    return !(number > 0) ? 0 : number < (double)limit ? (uint64_t)number : limit;
}

static void deliver(struct thread *thread) {
    uint64_t operands[NOTE_MAX_OPERANDS] = {};
    const size_t count = whole(mailbox->operand_count, NOTE_MAX_OPERANDS);
    const size_t length = whole(mailbox->text_length, sizeof mailbox->text);
    const enum note_topic topic = (enum note_topic)whole(mailbox->topic, NOTE_TOPIC_COUNT);
    for (size_t i = 0; i < count; i++)
        operands[i] = whole(mailbox->operands[i], INT64_MAX);
    native_write_done();
    if (topic == NOTE_WILL_WRITE) {
        native_write_expect(operands[0]);
    } else if (topic == NOTE_WRITE) { // JavaScript gives the whole length in place of the rest.
        note_write(thread, &(struct written){(int)operands[WRITE_DESCRIPTOR], operands[WRITE_PLACE],
                                             (enum write_route)operands[WRITE_ROUTE], mailbox->text,
                                             length, operands[WRITE_OMITTED_BYTES] - length});
    } else if (topic != NOTE_REHEARSAL) {
        note_emit(thread, topic, operands, count, mailbox->text, length);
    }
}

static void emit(const void *) {
    const int saved_errno = errno;
    struct thread *thread = thread_current();
    if (thread)
        deliver(thread);
    errno = saved_errno;
}

static void start_clock(const void *) {
    mailbox->time_ms = (double)note_work_begins() / (double)NS_PER_MS;
}

static void stop_clock(const void *) {
    note_work_ends();
}

static void read_loop_clock(const void *) {
    mailbox->time_ms = (double)loop_now_ms(v8.event_loop(v8.current_isolate()));
}

// Returns the mailbox, as a typed array that also carries the constants of schemas/notes.h.
static v8_local new_mailbox(struct thread *thread, v8_local context) {
    // clang-format off
    static const char lists[] =
        "NOTE: number('" NOTE_TOPICS(AS_WORD) "'), TASK: number('" TASK_KINDS(AS_WORD) "'),"
        "ORIGIN: number('" TASK_ORIGINS(AS_WORD) "'), ROUTE: number('" WRITE_ROUTES(AS_WORD) "')";
    // clang-format on
    char source[sizeof lists + 512];
    snprintf(source, sizeof source,
             "(() => {"
             "const number = (s) => Object.fromEntries(s.trim().split(' ').map((w, i) => [w, i]));"
             "const schema = { %s, MAX_OPERANDS: %d, MAX_PLACES: %d, SCRIPT_NAME: '%s' };"
             "return Object.assign(new Uint8Array(%zu), { schema }); })",
             lists, NOTE_MAX_OPERANDS, NOTE_MAX_PLACES, V8_SCRIPT_NAME, sizeof *mailbox);
    return v8_run_function(thread->isolate, context, source, 0, nullptr);
}

void preamble_install(const struct module *libuv) {
    struct symbol now = {"uv_now"};
    module_find_exported(libuv, &now, 1);
    loop_now_ms = (uint64_t (*)(const void *))now.address;
}

static bool run_scripts(struct thread *thread, v8_local context, v8_local arguments[4]) {
    v8_local shared = new_mailbox(thread, context);
    mailbox = shared ? v8_bytes(shared) : nullptr;
    if (!mailbox || !loop_now_ms)
        return false;
    v8_local inputs[] = {arguments[0],
                         arguments[1],
                         arguments[2],
                         arguments[3],
                         shared,
                         v8_new_native(context, emit),
                         v8_new_native(context, start_clock),
                         v8_new_native(context, stop_clock),
                         v8_new_native(context, read_loop_clock)};
    enum { CARRIED = 4 }; // Each script returns what the next one takes here.
    inputs[CARRIED] = v8_run_function(thread->isolate, context, explain_notes_js,
                                      sizeof inputs / sizeof *inputs, inputs);
    const char *const scripts[] = {explain_tasks_js, explain_output_js};
    for (size_t i = 0; inputs[CARRIED] && i < sizeof scripts / sizeof *scripts; i++)
        inputs[CARRIED] =
            v8_run_function(thread->isolate, context, scripts[i], CARRIED + 1, inputs);
    return inputs[CARRIED] != nullptr;
}

void preamble_run(struct thread *thread, v8_local context, v8_local arguments[4]) {
    if (!run_scripts(thread, context, arguments))
        thread_degrade(thread, "explain",
                       "this Node's internals are not as expected, so its jobs and what they "
                       "print may be missing");
}
