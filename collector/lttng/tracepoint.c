#include "collector/lttng/tracepoint.h"

#include "common/units.h"

#include <glib.h>
#include <string.h>

enum source {
    SOURCE_COMMON,
    SOURCE_LEAVES,
    SOURCE_BITS,
    SOURCE_OPERAND,
    SOURCE_COUNT,
    SOURCE_TIMEOUT,
    SOURCE_OPERANDS,
    SOURCE_TEXT,
};

struct field {
    const char *name;
    enum source source;
    uint32_t place; // The shift of some bits, or which common field it is.
};

enum { MAX_OWN_FIELDS = 8, MAX_FIELDS = COMMON_FIELDS + MAX_OWN_FIELDS };

struct layout {
    const char *name;
    enum tracepoint_type type;
    enum event_kind kind;
    struct field fields[MAX_FIELDS + 1];
};

// clang-format off
#define READ_LEAVES(...) {"leaves", SOURCE_LEAVES},
#define READ_BITS(name, shift, ...) {#name, SOURCE_BITS, shift},
#define READ_ENUM READ_BITS
#define READ_OPERAND(name, index) {#name, SOURCE_OPERAND},
#define READ_COUNT(...) {"count", SOURCE_COUNT},
#define READ_TIMEOUT(...) {"timeout_ms", SOURCE_TIMEOUT},
#define READ_OPERANDS(...) {"operands", SOURCE_OPERANDS},
#define READ_TEXT(...) {"text", SOURCE_TEXT},
#define READ_SHOWN(...)
#define AS_FIELD(source, ...) READ_##source(__VA_ARGS__)
#define COMMON \
    {"tid", SOURCE_COMMON, FIELD_TID}, {"thread", SOURCE_COMMON, FIELD_THREAD}, \
    {"sequence", SOURCE_COMMON, FIELD_SEQUENCE}, {"time_ns", SOURCE_COMMON, FIELD_TIME_NS},
#define AS_LAYOUT(symbol, id, name) \
    {#name, TRACEPOINT_EVENT, EVENT_##symbol, {COMMON TRACEPOINT_FIELDS_##name(AS_FIELD)}},

static const struct layout layouts[] = {
    EVENT_KINDS(AS_LAYOUT)
    {"state", TRACEPOINT_STATE, EVENT_SYNC, {COMMON READ_OPERANDS()}},
    {"thread", TRACEPOINT_THREAD, .fields = {COMMON}},
    {"site", TRACEPOINT_SITE, .fields = {COMMON}},
    {"degraded", TRACEPOINT_DEGRADED, .fields = {COMMON}},
    {nullptr, TRACEPOINT_UNKNOWN, .fields = {COMMON}},
};
// clang-format on

// A layout, matched to one trace's metadata. Babeltrace aborts if a field is read as the wrong
// type.
struct binding {
    const struct layout *layout; // NULL for another provider's event.
    uint64_t wall_minus_monotonic_ns;
    struct {
        uint64_t index;
        bool is_signed;
    } members[MAX_FIELDS];
};

struct tracepoint_decoder {
    GHashTable *bindings; // By event class, each of which it holds a reference to.
};

static void release_class(void *class) {
    bt_event_class_put_ref(class);
}

struct tracepoint_decoder *tracepoint_decoder_open() {
    struct tracepoint_decoder *decoder = g_new(struct tracepoint_decoder, 1);
    decoder->bindings = g_hash_table_new_full(nullptr, nullptr, release_class, g_free);
    return decoder;
}

void tracepoint_decoder_close(struct tracepoint_decoder *decoder) {
    g_hash_table_unref(decoder->bindings);
    g_free(decoder);
}

static bool is_a(const bt_field_class *class, bt_field_class_type type) {
    return bt_field_class_type_is(bt_field_class_get_type(class), type);
}

static bool suits(const bt_field_class *class, enum source source) {
    if (source == SOURCE_OPERANDS)
        return is_a(class, BT_FIELD_CLASS_TYPE_ARRAY) &&
               is_a(bt_field_class_array_borrow_element_field_class_const(class),
                    BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
    return is_a(class,
                source == SOURCE_TEXT ? BT_FIELD_CLASS_TYPE_STRING : BT_FIELD_CLASS_TYPE_INTEGER);
}

static bool bind_field(struct binding *binding, size_t number, const bt_field_class *payload) {
    const struct field *field = &binding->layout->fields[number];
    for (uint64_t i = 0; payload && i < bt_field_class_structure_get_member_count(payload); i++) {
        const bt_field_class_structure_member *member =
            bt_field_class_structure_borrow_member_by_index_const(payload, i);
        const bt_field_class *class =
            bt_field_class_structure_member_borrow_field_class_const(member);
        if (g_str_equal(bt_field_class_structure_member_get_name(member), field->name)) {
            binding->members[number].index = i;
            binding->members[number].is_signed = is_a(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
            return suits(class, field->source);
        }
    }
    return false;
}

// LTTng's clock is the monotonic one, with an offset to the wall clock.
static uint64_t clock_offset_ns(const bt_message *message) {
    const bt_clock_class *clock =
        bt_message_event_borrow_stream_class_default_clock_class_const(message);
    int64_t offset_ns = 0;
    if (clock && bt_clock_class_cycles_to_ns_from_origin(clock, 0, &offset_ns))
        bt_current_thread_clear_error();
    return (uint64_t)offset_ns;
}

static const struct binding *bind_class(struct tracepoint_decoder *decoder,
                                        const bt_event_class *class, const bt_message *message,
                                        struct error *err) {
    struct binding *binding = g_new0(struct binding, 1);
    bt_event_class_get_ref(class);
    g_hash_table_insert(decoder->bindings, (void *)class, binding);
    const char *name = bt_event_class_get_name(class);
    if (!name || !g_str_has_prefix(name, TRACEPOINT_PREFIX))
        return binding;
    binding->wall_minus_monotonic_ns = clock_offset_ns(message);
    binding->layout = layouts;
    while (binding->layout->name &&
           !g_str_equal(binding->layout->name, name + strlen(TRACEPOINT_PREFIX)))
        binding->layout++;
    for (size_t i = 0; binding->layout->fields[i].name; i++) {
        if (!bind_field(binding, i, bt_event_class_borrow_payload_field_class_const(class))) {
            error_set(err, "it is from another version of uvtrace: its %s lacks the field %s", name,
                      binding->layout->fields[i].name);
            return nullptr;
        }
    }
    return binding;
}

static uint64_t read_number(const bt_field *field, bool is_signed) {
    return is_signed ? (uint64_t)bt_field_integer_signed_get_value(field)
                     : bt_field_integer_unsigned_get_value(field);
}

static void add_operand(struct tracepoint *tracepoint, uint64_t operand) {
    if (tracepoint->event.operand_count < EVENT_MAX_OPERANDS)
        tracepoint->payload.operands[tracepoint->event.operand_count++] = operand;
}

static void apply_number(struct tracepoint *tracepoint, const struct field *field, uint64_t value) {
    struct event *event = &tracepoint->event;
    const bool is_absent = (int64_t)value < 0;
    if (field->source == SOURCE_LEAVES) {
        event->leaves = value;
    } else if (field->source == SOURCE_BITS) {
        event->argument |= (uint32_t)(value << field->place) & ARGUMENT_MAX;
    } else if (field->source == SOURCE_COUNT && value <= ARGUMENT_MAX) {
        event->argument = (uint32_t)value;
    } else if (field->source == SOURCE_TIMEOUT) {
        event->argument |= (uint32_t)MIN(value, WAIT_FOREVER) << WAIT_TIMEOUT_SHIFT;
        if (value >= WAIT_FOREVER && !is_absent)
            add_operand(tracepoint, value);
    } else if (!is_absent) {
        add_operand(tracepoint, value);
    }
}

static void read_fields(struct tracepoint *tracepoint, const struct binding *binding) {
    uint64_t common[COMMON_FIELDS] = {};
    for (size_t i = 0; binding->layout->fields[i].name; i++) {
        const struct field *field = &binding->layout->fields[i];
        const bt_field *member = bt_field_structure_borrow_member_field_by_index_const(
            tracepoint->fields, binding->members[i].index);
        if (field->source == SOURCE_COMMON) {
            common[field->place] = read_number(member, binding->members[i].is_signed);
        } else if (field->source == SOURCE_OPERANDS) {
            for (uint64_t at = 0; at < bt_field_array_get_length(member); at++)
                add_operand(tracepoint,
                            bt_field_integer_unsigned_get_value(
                                bt_field_array_borrow_element_field_by_index_const(member, at)));
        } else if (field->source == SOURCE_TEXT) {
            tracepoint->event.text = bt_field_string_get_value(member);
            tracepoint->event.text_length = (uint32_t)bt_field_string_get_length(member);
        } else {
            apply_number(tracepoint, field, read_number(member, binding->members[i].is_signed));
        }
    }
    tracepoint->tid = (int32_t)common[FIELD_TID];
    tracepoint->thread = (uint32_t)common[FIELD_THREAD];
    tracepoint->sequence = (uint32_t)common[FIELD_SEQUENCE];
    tracepoint->time_ns = common[FIELD_TIME_NS];
}

// The shim reads the same clock just before LTTng does. A wild time would be a stall of years.
static bool has_sound_time(const struct tracepoint *tracepoint, const bt_message *message) {
    return bt_message_event_borrow_stream_class_default_clock_class_const(message) &&
           tracepoint->time_ns <=
               bt_clock_snapshot_get_value(
                   bt_message_event_borrow_default_clock_snapshot_const(message)) +
                   60 * NS_PER_S;
}

int tracepoint_decode(struct tracepoint_decoder *decoder, const bt_message *message,
                      struct tracepoint *tracepoint, struct error *err) {
    const bt_event *event = bt_message_event_borrow_event_const(message);
    const bt_event_class *class = bt_event_borrow_class_const(event);
    const struct binding *binding = g_hash_table_lookup(decoder->bindings, class);
    if (!binding && !(binding = bind_class(decoder, class, message, err)))
        return -1;
    tracepoint->type = binding->layout ? binding->layout->type : TRACEPOINT_FOREIGN;
    if (!binding->layout)
        return 0;
    tracepoint->wall_minus_monotonic_ns = binding->wall_minus_monotonic_ns;
    tracepoint->fields = bt_event_borrow_payload_field_const(event);
    tracepoint->event =
        (struct event){binding->layout->kind, .operands = tracepoint->payload.operands};
    read_fields(tracepoint, binding);
    if (!has_sound_time(tracepoint, message))
        return error_set(err, "its CTF data is damaged, or not on the monotonic clock: an event "
                              "is later than its own time stamp");
    return 0;
}

bool tracepoint_state(const struct tracepoint *tracepoint, struct loop_state *state) {
    return tracepoint->type == TRACEPOINT_STATE &&
           state_from_operands(state, tracepoint->event.operands,
                               tracepoint->event.operand_count) &&
           state->ticks <= tracepoint->time_ns >> TICK_SHIFT;
}

static const bt_field *field_named(const struct tracepoint *tracepoint, const char *name,
                                   bt_field_class_type type) {
    const bt_field *field =
        bt_field_structure_borrow_member_field_by_name_const(tracepoint->fields, name);
    return field && is_a(bt_field_borrow_class_const(field), type) ? field : nullptr;
}

uint64_t tracepoint_number(const struct tracepoint *tracepoint, const char *name) {
    const bt_field *field = field_named(tracepoint, name, BT_FIELD_CLASS_TYPE_INTEGER);
    return field ? read_number(field, is_a(bt_field_borrow_class_const(field),
                                           BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
                 : 0;
}

const char *tracepoint_text(const struct tracepoint *tracepoint, const char *name) {
    const bt_field *field = field_named(tracepoint, name, BT_FIELD_CLASS_TYPE_STRING);
    return field ? bt_field_string_get_value(field) : "";
}
