#include "collector/stacks/v8/function.h"

#include <string.h>

enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8, FUNCTION_SUBTYPES = 16 };
enum { NAME_MAX_UNITS = 256, MAX_SCRIPTS = 4096 };

struct known_function {
    struct js_frame *frame; // Without a position.
    tagged script;
};

struct functions {
    const struct heap *heap;
    GHashTable *scripts; // By id.
    GHashTable *known;   // By SharedFunctionInfo.
};

struct js_frame *js_frame_new(const char *function, enum language language) {
    struct js_frame *frame = g_atomic_rc_box_new0(struct js_frame);
    frame->function = g_strdup(function);
    frame->language = language;
    return frame;
}

struct js_frame *js_frame_ref(struct js_frame *frame) {
    return g_atomic_rc_box_acquire(frame);
}

static void clear_frame(void *data) {
    struct js_frame *frame = data;
    g_free(frame->function);
    script_unref(frame->script);
    js_frame_unref(frame->inlined_into);
}

void js_frame_unref(struct js_frame *frame) {
    if (frame)
        g_atomic_rc_box_release_full(frame, clear_frame);
}

static void free_known(void *data) {
    js_frame_unref(((struct known_function *)data)->frame);
    g_free(data);
}

struct functions *functions_open(const struct heap *heap) {
    struct functions *functions = g_new(struct functions, 1);
    functions->heap = heap;
    functions->scripts =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)script_unref);
    functions->known = g_hash_table_new_full(nullptr, nullptr, nullptr, free_known);
    return functions;
}

void functions_close(struct functions *functions) {
    g_hash_table_unref(functions->scripts);
    g_hash_table_unref(functions->known);
    g_free(functions);
}

void functions_forget(struct functions *functions) {
    g_hash_table_remove_all(functions->known);
}

tagged moved_function_shared(const struct heap *heap, tagged function) {
    const struct v8_constants *constants = &heap->layout.constants;
    const tagged shared = heap_field(heap, function, (uint32_t)constants->function_shared);
    return heap_type(heap, shared) == constants->shared_type ? shared : 0;
}

tagged function_shared(const struct heap *heap, tagged function) {
    const int32_t subtype = heap_type(heap, function) - heap->layout.constants.function_type;
    return subtype >= 0 && subtype <= FUNCTION_SUBTYPES ? moved_function_shared(heap, function) : 0;
}

tagged unwrap_bytecode(const struct heap *heap, tagged data) {
    const struct v8_layout *layout = &heap->layout;
    if (heap_type(heap, data) == layout->constants.code_type)
        data = heap_field(heap, data, layout->version.code_deopt_data);
    if (heap_type(heap, data) == layout->constants.interpreter_data_type)
        data = heap_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return heap_type(heap, data) == layout->constants.bytecode_type ? data : 0;
}

tagged shared_bytecode(const struct heap *heap, tagged shared) {
    return unwrap_bytecode(heap, heap_field(heap, shared, SHARED_DATA));
}

struct identity {
    char *name;
    int32_t start; // In the source; -1 if unknown.
};

// Compiling a function moves its name into its ScopeInfo, behind the names and descriptions of its
// context's variables. Each part after those is there only if a flag says so.
static struct identity read_scope(const struct heap *heap, tagged scope) {
    enum { FLAGS = 0, LOCAL_COUNT = 2, FIXED_START = 3, MAX_INLINE_NAMES = 75 };
    enum { HAS_NAME = 3 << 12, HAS_INFERRED_NAME = 1 << 14, NAME_SLOTS = 2 };
#define SLOT(index) heap_field(heap, scope, sizeof(tagged) * (1 + (uint64_t)(index)))
    const bool since_13 = heap->layout.version.major >= 13;
    const uint32_t flags = (uint32_t)(SLOT(FLAGS) >> (since_13 ? 0 : 32));
    if (!(flags & HAS_NAME))
        return (struct identity){nullptr, -1};
    const uint64_t locals = SLOT(LOCAL_COUNT) >> 32;
    uint64_t index = (uint32_t)heap->layout.constants.scope_first_variable + locals +
                     (locals < MAX_INLINE_NAMES ? locals : 1);
    char *name = heap_string(heap, SLOT(index), NAME_MAX_UNITS);
    index += NAME_SLOTS;
    if (!name && flags & HAS_INFERRED_NAME)
        name = heap_string(heap, SLOT(index), NAME_MAX_UNITS);
    index += !!(flags & HAS_INFERRED_NAME);
    return (struct identity){name, small_integer(SLOT(since_13 ? FIXED_START : index))};
#undef SLOT
}

static struct identity read_identity(const struct heap *heap, tagged shared) {
    const tagged name = heap_field(heap, shared, heap->layout.version.shared_name);
    if (heap_type(heap, name) == heap->layout.constants.scope_type)
        return read_scope(heap, name);
    return (struct identity){heap_string(heap, name, NAME_MAX_UNITS), -1};
}

// A builtin knows only its bare name. For these, that and its number of parameters tell the rest.
static const char *builtin_name(const struct heap *heap, tagged shared, const char *name) {
    static const struct {
        const char *name;
        uint16_t length;
        const char *full_name;
    } known[] = {{"parse", 2, "JSON.parse"},
                 {"stringify", 3, "JSON.stringify"},
                 {"test", 1, "RegExp.test"},
                 {"exec", 1, "RegExp.exec"}};
    const uint16_t length = (uint16_t)heap_field(heap, shared, heap->layout.version.shared_length);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (length == known[i].length && g_strcmp0(name, known[i].name) == 0)
            return known[i].full_name;
    }
    return name;
}

static struct script *find_script(struct functions *functions, tagged object) {
    void *const id = GINT_TO_POINTER(script_id(functions->heap, object));
    struct script *script = g_hash_table_lookup(functions->scripts, id);
    if (script)
        return script_ref(script);
    if (g_hash_table_size(functions->scripts) >= MAX_SCRIPTS)
        g_hash_table_remove_all(functions->scripts);
    const uint64_t doubts = memory_doubts(functions->heap->memory);
    script = script_read(functions->heap, object);
    if (memory_doubts(functions->heap->memory) == doubts)
        g_hash_table_insert(functions->scripts, id, script_ref(script));
    return script;
}

static struct js_frame *read_frame(struct functions *functions, tagged shared, tagged object) {
    const struct heap *heap = functions->heap;
    const struct identity identity = read_identity(heap, shared);
    g_autofree char *name = identity.name;
    if (!object)
        return js_frame_new(builtin_name(heap, shared, name), LANGUAGE_JS);
    // The wrapper of an exported function is named only by a number.
    if (script_is_wasm(heap, object))
        return js_frame_new(nullptr, LANGUAGE_WASM);
    struct js_frame *frame = js_frame_new(name ? name : "(anonymous)", LANGUAGE_JS);
    frame->script = find_script(functions, object);
    frame->function_start = script_position(frame->script, heap, object, identity.start);
    frame->function_offset = (uint32_t)identity.start;
    return frame;
}

static const struct known_function *find_function(struct functions *functions, tagged shared) {
    const struct heap *heap = functions->heap;
    struct known_function *known = g_hash_table_lookup(functions->known, GSIZE_TO_POINTER(shared));
    const uint64_t doubts = memory_doubts(heap->memory);
    if (known || heap_type(heap, shared) != heap->layout.constants.shared_type)
        return known;
    known = g_new(struct known_function, 1);
    known->script = script_object_of(heap, shared);
    known->frame = read_frame(functions, shared, known->script);
    if (memory_doubts(heap->memory) == doubts)
        g_hash_table_insert(functions->known, GSIZE_TO_POINTER(shared), known);
    else
        g_clear_pointer(&known, free_known);
    return known;
}

struct js_frame *functions_frame(struct functions *functions, tagged shared, int32_t offset) {
    const struct heap *heap = functions->heap;
    const uint64_t doubts = memory_doubts(heap->memory);
    const struct known_function *known = find_function(functions, shared);
    if (!known)
        return nullptr;
    struct js_frame *frame = g_atomic_rc_box_dup(sizeof *frame, known->frame);
    frame->function = g_strdup(frame->function);
    if (frame->script)
        frame->at = script_position(script_ref(frame->script), heap, known->script, offset);
    if (memory_doubts(heap->memory) != doubts)
        g_clear_pointer(&frame, js_frame_unref);
    return frame;
}
