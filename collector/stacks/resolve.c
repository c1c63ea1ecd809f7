#include "collector/stacks/resolve.h"

// Innermost first.
struct frame_list {
    const struct frame *frames[STACK_MAX_FRAMES];
    size_t count;
    bool cut;
};

static void append(struct frame_list *list, const struct frame *frame) {
    if (list->count < STACK_MAX_FRAMES)
        list->frames[list->count++] = frame;
    else
        list->cut = true;
}

static struct script_place place_of(const struct resolver *resolver, const struct js_frame *js) {
    return (struct script_place){
        .root = resolver->root.path,
        .script = js->script->name,
        .map_url = js->script->map_url,
        .length = js->script->length,
        .function = js->function,
        .at = js->at.line ? js->at : js->function_start,
        .function_start = js->function_start,
    };
}

static struct frame translate(const struct resolver *resolver, const struct js_frame *js) {
    struct frame frame = {.function = js->function, .language = js->language};
    const struct script *script = js->script;
    if (!script)
        return frame;
    const struct script_place place = place_of(resolver, js);
    const struct source_place source = sources_resolve(resolver->sources, &place);
    frame.function = source.function;
    frame.file = source.file;
    frame.note = source.note;
    frame.line = js->at.line ? source.line : 0;
    frame.function_start = js->function_offset;
    // A bundle's map tells which of its parts came from packages.
    frame.owner =
        script->owner == OWNER_APPLICATION && script_owner(source.file) == OWNER_DEPENDENCY
            ? OWNER_DEPENDENCY
            : script->owner;
    return frame;
}

// All of zlib's synchronous functions are one closure, so only the caller tells which this is.
static void name_zlib_call(const struct resolver *resolver, const struct js_frame *caller,
                           const struct frame **callee) {
    static const char *const names[] = {
        "gzipSync",         "gunzipSync",         "unzipSync",
        "deflateSync",      "inflateSync",        "deflateRawSync",
        "inflateRawSync",   "brotliCompressSync", "brotliDecompressSync",
        "zstdCompressSync", "zstdDecompressSync", nullptr};
    if (!caller->script || g_strcmp0((*callee)->function, "syncBufferWrapper") != 0 ||
        g_strcmp0((*callee)->file, "node:zlib") != 0)
        return;
    const struct script_place place = place_of(resolver, caller);
    const char *name = sources_callee(resolver->sources, &place);
    struct frame frame = **callee;
    frame.function = name && g_strv_contains(names, name) ? name : "zlib.*Sync";
    *callee = stack_table_frame(resolver->table, &frame);
}

static void append_js(const struct resolver *resolver, struct js_frame *js,
                      struct frame_list *list) {
    for (; js; js = js->inlined_into) {
        if (!js->function)
            continue;
        if (js->resolved_generation != resolver->generation) {
            const struct frame frame = translate(resolver, js);
            js->resolved = stack_table_frame(resolver->table, &frame);
            js->resolved_generation = resolver->generation;
        }
        if (list->count)
            name_zlib_call(resolver, js, &list->frames[list->count - 1]);
        append(list, js->resolved);
    }
}

static void append_address(const struct resolver *resolver, uint64_t pc, struct frame_list *list) {
    for (const struct native_frame *native = native_describe(resolver->process, pc); native;
         native = native->inlined_into) {
        const struct frame frame = {
            .function = native->function,
            .file = native->file,
            .line = native->line,
            .language = LANGUAGE_NATIVE,
            .owner = native->owner == NATIVE_APPLICATION  ? OWNER_APPLICATION
                     : native->owner == NATIVE_DEPENDENCY ? OWNER_DEPENDENCY
                                                          : OWNER_RUNTIME,
        };
        if (native->owner != NATIVE_SHIM)
            append(list, stack_table_frame(resolver->table, &frame));
    }
}

static bool has_users_code(const struct resolver *resolver, const struct native_step *steps,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (native_owner_at(resolver->process, steps[i].pc) >= NATIVE_DEPENDENCY)
            return true;
    }
    return false;
}

// Beside JavaScript, native frames are shown only where some are the user's: V8's own would bury
// the function that called them, and split one hot stack into many.
static void append_native(const struct resolver *resolver, const struct capture *capture,
                          struct native_registers registers, struct frame_list *list) {
    if (!resolver->process || !capture->copy.size)
        return;
    struct native_step steps[STACK_MAX_FRAMES];
    enum native_stop stop;
    const size_t count = native_unwind(resolver->process, &registers, &capture->copy, steps,
                                       STACK_MAX_FRAMES, &stop);
    const bool alone = !capture->js.steps || !capture->js.steps->len;
    if (!alone && !has_users_code(resolver, steps, count))
        return;
    for (size_t i = 0; i < count; i++)
        append_address(resolver, steps[i].pc, list);
    list->cut |= stop == NATIVE_AT_CAPACITY || (alone && stop == NATIVE_AT_END_OF_COPY &&
                                                capture->copy.size == SAMPLE_STACK_BYTES);
}

static struct native_registers registers_at(const struct stack_step *step) {
    struct native_registers registers = {.after_call = true};
    native_register_set(&registers, NATIVE_PC, step->pc);
    native_register_set(&registers, NATIVE_SP, step->sp);
    native_register_set(&registers, NATIVE_FP, step->fp);
    return registers;
}

const struct stack *resolve_capture(const struct resolver *resolver,
                                    const struct capture *capture) {
    struct frame_list list = {.cut = capture->js.cut};
    if (capture->js.in_native_code && native_register_known(&capture->registers, NATIVE_PC))
        append_native(resolver, capture, capture->registers, &list);
    for (guint i = 0; capture->js.steps && i < capture->js.steps->len; i++) {
        const struct stack_step *step = &g_array_index(capture->js.steps, struct stack_step, i);
        if (step->frame)
            append_js(resolver, step->frame, &list);
        else
            append_native(resolver, capture, registers_at(step), &list);
    }
    const struct stack *stack = list.cut ? stack_table_cut(resolver->table) : nullptr;
    while (list.count)
        stack = stack_table_push(resolver->table, stack, list.frames[--list.count]);
    return stack;
}
