// Our handling of CTF events. In place of Babeltrace's reader of files, an input makes the
// messages: it is a list of steps, each of which sets a field or sends an event with the fields as
// they are.
#include "collector/lttng/ctf.h"

#include "collector/lttng/ctf_reader.h"
#include "schemas/tracepoints.h"
#include "tests/fuzz/harness/events.h"
#include "tests/fuzz/harness/fuzz.h"

#include <unistd.h>

// clang-format off
#define AS_EVENT_NAME(symbol, id, name) TRACEPOINT_PREFIX #name,
static const char *const events[] = {EVENT_KINDS(AS_EVENT_NAME) "uvtrace:state", "uvtrace:thread",
    "uvtrace:site", "uvtrace:degraded", "uvtrace:newer", "other:event"};
static const char *const fields[] = {
    "operands", "text", "program", "module", "feature", "tid", "late_us", "thread",
    "sequence", "time_ns", "leaves", "count", "phase", "site", "reason", "first", "timeout_ms",
    "queue", "kind", "mode", "same_loop", "cpu_us", "alive", "detail", "queued_ticks_ago",
    "started_ticks_ago", "finished_ticks_ago", "lane", "slot", "lost", "pid", "process", "role",
    "parent_pid", "tag", "offset", "discarded", "machine", "odd_field"};
// clang-format on
enum { FIELDS = G_N_ELEMENTS(fields), EVENTS = G_N_ELEMENTS(events), MACHINES = 2 };
enum { OPERANDS, FIRST_TEXT, FIRST_SIGNED = 5, FIRST_UNSIGNED = 7, SEQUENCE = 8, TIME_NS };
enum { DISCARDED = FIELDS - 3, MACHINE, ODD_FIELD }; // These three steer the source.

struct [[gnu::packed]] step {
    uint8_t what;   // A field, or after those an event.
    uint64_t value; // For an event, the time since the last one.
};

struct source {
    struct fuzz_input input;
    ctf_handler handler;
    void *context;
    struct error *err;
    int rc;
    bt_stream *streams[MACHINES];
    bt_event_class *classes[MACHINES][EVENTS];
    uint64_t values[FIELDS], operands[2 * EVENT_MAX_OPERANDS], operand_count, clock_ns;
};

static struct fuzz_input current_input;

static bt_field_class *new_field_class(bt_trace_class *trace, uint64_t field) {
    if (field >= FIRST_UNSIGNED)
        return bt_field_class_integer_unsigned_create(trace);
    if (field >= FIRST_SIGNED)
        return bt_field_class_integer_signed_create(trace);
    if (field >= FIRST_TEXT)
        return bt_field_class_string_create(trace);
    bt_field_class *element = bt_field_class_integer_unsigned_create(trace);
    bt_field_class *array = bt_field_class_array_dynamic_create(trace, element, nullptr);
    bt_field_class_put_ref(element);
    return array;
}

// The odd field, counted from 1, gets the type of another.
static bt_event_class *new_event_class(bt_stream_class *stream, const char *name, uint64_t odd) {
    bt_trace_class *trace = bt_stream_class_borrow_trace_class(stream);
    bt_field_class *payload = bt_field_class_structure_create(trace);
    for (uint64_t i = 0; i < DISCARDED; i++) {
        bt_field_class *member = new_field_class(trace, i + 1 == (odd & 0xff) ? odd >> 8 : i);
        bt_field_class_structure_append_member(payload, fields[i], member);
        bt_field_class_put_ref(member);
    }
    bt_event_class *class = bt_event_class_create(stream);
    bt_event_class_set_name(class, name);
    bt_event_class_set_payload_field_class(class, payload);
    bt_field_class_put_ref(payload);
    bt_event_class_put_ref(class); // The stream's class keeps it.
    return class;
}

static void fill_field(const struct source *source, bt_field *field, uint64_t value) {
    const bt_field_class_type type = bt_field_get_class_type(field);
    if (type == BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER) {
        bt_field_integer_unsigned_set_value(field, value);
    } else if (type == BT_FIELD_CLASS_TYPE_SIGNED_INTEGER) {
        bt_field_integer_signed_set_value(field, (int64_t)value);
    } else if (type == BT_FIELD_CLASS_TYPE_STRING) {
        g_autofree char *text = g_strndup((const char *)&value, sizeof value);
        bt_field_string_set_value(field, g_strdelimit(text, "/", '_')); // No file of the machine's.
    } else {
        bt_field_array_dynamic_set_length(field, source->operand_count);
        for (uint64_t i = 0; i < source->operand_count; i++)
            bt_field_integer_unsigned_set_value(
                bt_field_array_borrow_element_field_by_index(field, i), source->operands[i]);
    }
}

// The first event of a machine gives its clock's offset, in its value of `machine`.
static bt_stream *stream_of(struct source *source, bt_self_message_iterator *iterator) {
    bt_stream **stream = &source->streams[source->values[MACHINE] % MACHINES];
    if (*stream)
        return *stream;
    bt_self_component *component = bt_self_message_iterator_borrow_component(iterator);
    bt_trace_class *trace_class = bt_trace_class_create(component);
    bt_stream_class *class = bt_stream_class_create(trace_class);
    bt_clock_class *clock = bt_clock_class_create(component);
    bt_clock_class_set_offset(clock, (int64_t)source->values[MACHINE] / MACHINES, 0);
    bt_stream_class_set_default_clock_class(class, clock);
    bt_stream_class_set_supports_discarded_events(class, true, false);
    bt_trace *trace = bt_trace_create(trace_class);
    *stream = bt_stream_create(class, trace);
    bt_trace_put_ref(trace);
    bt_clock_class_put_ref(clock);
    bt_stream_class_put_ref(class);
    bt_trace_class_put_ref(trace_class);
    return *stream;
}

static bt_message *new_event(struct source *source, bt_self_message_iterator *iterator,
                             size_t event, uint64_t pause_ns) {
    bt_stream *stream = stream_of(source, iterator);
    bt_event_class **class = &source->classes[source->values[MACHINE] % MACHINES][event];
    if (!*class)
        *class = new_event_class(bt_stream_borrow_class(stream), events[event],
                                 source->values[ODD_FIELD]);
    source->clock_ns += pause_ns;
    source->values[TIME_NS] += pause_ns;
    bt_message *message = bt_message_event_create_with_default_clock_snapshot(
        iterator, *class, stream, source->clock_ns);
    bt_field *payload = bt_event_borrow_payload_field(bt_message_event_borrow_event(message));
    for (uint64_t i = 0; i < DISCARDED; i++)
        fill_field(source, bt_field_structure_borrow_member_field_by_index(payload, i),
                   source->values[i]);
    source->values[SEQUENCE]++;
    source->operand_count = 0;
    return message;
}

static bt_message *take_step(struct source *source, bt_self_message_iterator *iterator) {
    struct step step;
    fuzz_take(&source->input, &step, sizeof step);
    const size_t what = step.what % (FIELDS + EVENTS);
    if (what >= FIELDS)
        return new_event(source, iterator, what - FIELDS, step.value);
    source->values[what] = step.value;
    if (what == OPERANDS && source->operand_count < G_N_ELEMENTS(source->operands))
        source->operands[source->operand_count++] = step.value;
    if (what != DISCARDED || !step.value)
        return nullptr;
    bt_message *message = bt_message_discarded_events_create(iterator, stream_of(source, iterator));
    bt_message_discarded_events_set_count(message, step.value);
    return message;
}

static struct source *running;

// Messages can be made only inside a graph. They go straight to the handler.
static bt_message_iterator_class_next_method_status
send_all(bt_self_message_iterator *iterator, bt_message_array_const, uint64_t, uint64_t *) {
    while (running->input.size && running->rc == 0) {
        bt_message *message = take_step(running, iterator);
        if (message)
            running->rc = running->handler(running->context, message, running->err);
        bt_message_put_ref(message);
    }
    return BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_END;
}

static bt_component_class_initialize_method_status
add_port(bt_self_component_source *self, bt_self_component_source_configuration *, const bt_value *,
         void *) {
    bt_self_component_source_add_output_port(self, "out", nullptr, nullptr);
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_graph_simple_sink_component_consume_func_status pull(bt_message_iterator *iterator,
                                                               void *) {
    bt_message_array_const messages;
    uint64_t count;
    bt_message_iterator_next(iterator, &messages, &count);
    return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
}

// The linker takes this one, and so leaves out the product's.
int read_ctf(const char *, ctf_handler handler, void *context, struct progress *,
             struct error *err) {
    struct source source = {current_input, handler, context, err};
    running = &source;
    bt_message_iterator_class *iterator = bt_message_iterator_class_create(send_all);
    bt_component_class_source *class = bt_component_class_source_create("steps", iterator);
    bt_component_class_source_set_initialize_method(class, add_port);
    bt_graph *graph = bt_graph_create(0);
    const bt_component_source *from;
    const bt_component_sink *to;
    bt_graph_add_source_component(graph, class, "source", nullptr, BT_LOGGING_LEVEL_NONE, &from);
    bt_graph_add_simple_sink_component(graph, "sink", nullptr, pull, nullptr, nullptr, &to);
    bt_graph_connect_ports(graph, bt_component_source_borrow_output_port_by_index_const(from, 0),
                           bt_component_sink_borrow_input_port_by_index_const(to, 0), nullptr);
    bt_graph_run(graph);
    for (int machine = 0; machine < MACHINES; machine++)
        bt_stream_put_ref(source.streams[machine]);
    bt_graph_put_ref(graph);
    bt_component_class_source_put_ref(class);
    bt_message_iterator_class_put_ref(iterator);
    running = nullptr;
    return source.rc < 0 ? -1 : 1;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    current_input = (struct fuzz_input){data, size};
    uint8_t is_recording;
    fuzz_take(&current_input, &is_recording, sizeof is_recording);
    g_autofree char *path = g_build_filename(fuzz_folder(), "trace.db", nullptr);
    const struct ctf_recording recording = {.killed_ns = 2 * NS_PER_S};
    struct error err;
    const int rc = import_ctf_recording("", is_recording & 1 ? &recording : nullptr,
                                        &(struct import_options){path, SEED_THRESHOLD_NS}, &err);
    if (rc < 0 && g_str_has_prefix(err.text, "cannot write"))
        g_error("%s", err.text);
    if ((unlink(path) == 0) != (rc > 0))
        g_error("a trace must be left exactly if the import works");
    return rc > 0;
}

static uint8_t step_named(const char *name) {
    for (size_t i = 0; i < FIELDS + EVENTS; i++) {
        if (g_str_equal(i < FIELDS ? fields[i] : strchr(events[i - FIELDS], ':'), name))
            return (uint8_t)i;
    }
    g_error("no field or event is named %s", name);
}

// Pairs of a field, or an event after a colon, and a value.
static void seed(uint8_t is_recording, const char *steps) {
    g_auto(GStrv) words = g_strsplit(steps, " ", 0);
    g_autoptr(GByteArray) bytes = g_byte_array_append(g_byte_array_new(), &is_recording, 1);
    for (char **word = words; word[0] && word[1]; word += 2) {
        const struct step step = {step_named(word[0]), g_ascii_strtoull(word[1], nullptr, 10)};
        g_byte_array_append(bytes, (const void *)&step, sizeof step);
    }
    fuzz_seed(bytes->data, bytes->len);
}

#define ZEROS "operands 0 operands 0 operands 0 operands 0 "
#define STATE "operands 1000 operands 900 " ZEROS ZEROS ":state 40000 "

void fuzz_make_seeds() {
    seed(false, STATE ":thread 1 module 97 :site 1 :degraded 1 :iteration 9 :callback 9 queue 2 "
                      ":drain 9 :gc 9 :nested_run 3000000 leaves 1 :leave 9 :leave 9 first 1 "
                      "timeout_ms 500 :wait 9 :job 9 operands 1 :alive 9 :run_end 9 :end 9");
    seed(true, STATE ":callback 9 discarded 5 sequence 9 " STATE ":switch_loop 9 slot 1 " STATE
                     "thread 1 machine 3 :event 1 " STATE ":newer 1 :note 1 :gap 1");
}
