// An input is a version of V8, a thread's registers, and the memory of its process, which holds
// the stack, the generated code and the heap.
#include "collector/stacks/v8/reader.h"
#include "tests/fuzz/harness/fuzz.h"

#include <string.h>

enum { CONSTANTS_AT = 0x1000, BUILTINS_AT = 0x2000, MEMORY_AT = 0x10000, MEMORY_BYTES = 0x10000 };
enum { CODE_BYTES = 0x1000, STACK_BYTES = 0x180, TABLES_BYTES = 64 };

static const struct ring_isolate versions[] = {{10, 2}, {11, 3}, {12, 4}, {13, 6}, {14, 6}};

enum type { STRING = 8, ROPE = 9, FUNCTION = 200, SHARED = 300, SCRIPT, SCOPE, BYTECODE, CODE };
enum { STREAM = CODE + 1, ARRAY, BASELINE_KIND = 5, ENTRY_FRAME = 1, BYTECODE_DATA = 48 };

static const struct {
    const char *name;
    int32_t value;
} constants[] = {
    {"v8dbg_TaggedSize", 8},
    {"v8dbg_class_JSFunction__shared__SharedFunctionInfo", 8},
    {"v8dbg_class_BytecodeArray__data__uintptr_t", BYTECODE_DATA},
    {"v8dbg_scopeinfo_idx_first_vars", 4},
    {"v8dbg_CodeKindBaseline", BASELINE_KIND},
    {"v8dbg_type_JSFunction__JS_FUNCTION_TYPE", FUNCTION},
    {"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", SHARED},
    {"v8dbg_type_Script__SCRIPT_TYPE", SCRIPT},
    {"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", SCOPE},
    {"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", BYTECODE},
    {"v8dbg_type_Code__CODE_TYPE", CODE},
    {"v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE", STREAM},
    {"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", ARRAY + 1},
    {"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE", ARRAY + 2},
    {"v8dbg_frametype_EntryFrame", ENTRY_FRAME},
    {"v8dbg_frametype_ConstructEntryFrame", 2},
    {"v8dbg_frametype_BuiltinExitFrame", 3},
    {"v8dbg_frametype_WasmFrame", 4},
};

// The memory starts with the stack, and then the tables that V8 exports.
struct process {
    struct {
        uint8_t version, young_moved, old_moved, fills_copy, table_bytes;
        uint32_t pc, sp, fp, r9, r12, exit_fp, c_call_fp, c_call_pc;
    } thread;
    uint8_t memory[MEMORY_BYTES];
};

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    const struct process *process = context;
    const uint64_t offset = address - MEMORY_AT;
    if (offset < MEMORY_BYTES && size <= MEMORY_BYTES - offset)
        return memcpy(buffer, process->memory + offset, size);
    if (address != CONSTANTS_AT || size < G_N_ELEMENTS(constants) * sizeof(int32_t))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        memcpy((int32_t *)buffer + i, &constants[i].value, sizeof(int32_t));
    return true;
}

static void each_symbol(void *context, const char *prefix, bool, symbol_visitor visit, void *data) {
    const struct process *process = context;
    if (!g_str_has_prefix(prefix, "v8dbg_"))
        visit(prefix, MEMORY_AT + STACK_BYTES, process->thread.table_bytes, data);
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        if (g_str_has_prefix(constants[i].name, prefix))
            visit(constants[i].name, CONSTANTS_AT + i * sizeof(int32_t), sizeof(int32_t), data);
    }
}

static const struct stack_sample *sample_of(const struct process *process) {
    static struct stack_sample sample;
    sample.registers[NATIVE_PC] = process->thread.pc;
    sample.registers[NATIVE_SP] = process->thread.sp;
    sample.registers[NATIVE_FP] = process->thread.fp;
    sample.registers[NATIVE_R9] = process->thread.r9;
    sample.registers[NATIVE_R12] = process->thread.r12;
    sample.exit_fp = process->thread.exit_fp;
    sample.c_call_fp = process->thread.c_call_fp;
    sample.c_call_pc = process->thread.c_call_pc;
    const uint64_t rest_bytes = process->thread.fills_copy ? SAMPLE_STACK_BYTES - STACK_BYTES : 0;
    sample.parts[0] = (struct stack_part){MEMORY_AT, STACK_BYTES};
    sample.parts[1] = (struct stack_part){2 * (uint64_t)MEMORY_AT, rest_bytes};
    memcpy(sample.bytes, process->memory, STACK_BYTES);
    return &sample;
}

// Returns how many frames have a line.
static int check_frames(const struct js_stack *stack) {
    int placed = 0;
    for (guint i = 0; stack->steps && i < stack->steps->len; i++) {
        const struct js_frame *frame = g_array_index(stack->steps, struct stack_step, i).frame;
        for (; frame; frame = frame->inlined_into) {
            g_assert(!frame->function || g_utf8_validate(frame->function, -1, nullptr));
            g_assert(!frame->script || g_utf8_validate(frame->script->name, -1, nullptr));
            fuzz_use_text(frame->script ? frame->script->map_url : nullptr);
            placed += frame->at.line > 0;
        }
    }
    return placed;
}

static struct ring_isolate isolate_of(const struct process *process) {
    struct ring_isolate isolate = versions[process->thread.version % G_N_ELEMENTS(versions)];
    isolate.code_start = MEMORY_AT;
    isolate.code_size = CODE_BYTES;
    isolate.builtins_start = BUILTINS_AT;
    isolate.builtins_size = CODE_BYTES;
    return isolate;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    static struct process process;
    fuzz_take(&(struct fuzz_input){data, size}, &process, sizeof process);
    const struct ring_isolate isolate = isolate_of(&process);
    struct v8_reader *reader =
        v8_reader_open(&(struct memory_source){read_memory, each_symbol, &process}, &isolate);
    // The second reading finds what the first has cached, and the first one's frames outlive it.
    struct js_stack first = {}, second = {};
    v8_read_stack(reader, sample_of(&process), (struct gc_sequence){}, &first);
    v8_read_stack(reader, sample_of(&process),
                  (struct gc_sequence){process.thread.young_moved, process.thread.old_moved},
                  &second);
    v8_reader_close(reader);
    const int placed = MIN(check_frames(&first), check_frames(&second));
    js_stack_clear(&first);
    js_stack_clear(&second);
    return placed >= 4;
}

struct builder {
    struct process process;
    struct v8_version version;
    uint32_t used_bytes;
    tagged meta_map, maps[ARRAY + 1];
};

#define SMALL(value) ((uint64_t)(value) << 32)

static void put(struct builder *b, uint64_t address, const void *bytes, size_t size) {
    memcpy(b->process.memory + (address - MEMORY_AT), bytes, size);
}

static void set(struct builder *b, tagged object, uint32_t offset, uint64_t value) {
    put(b, object - 1 + offset, &value, sizeof value);
}

static tagged allocate(struct builder *b, uint32_t bytes) {
    b->used_bytes += bytes;
    return MEMORY_AT + b->used_bytes - bytes + 1;
}

static tagged new_object(struct builder *b, uint32_t type, uint32_t bytes, uint64_t first_field) {
    if (!b->maps[type])
        b->maps[type] = allocate(b, 16);
    const tagged map = b->maps[type], object = allocate(b, bytes);
    set(b, map, 0, b->meta_map);
    set(b, map, 8, SMALL(type));
    set(b, object, 0, map);
    set(b, object, 8, first_field);
    return object;
}

static tagged new_bytes(struct builder *b, uint32_t type, const void *bytes, size_t size) {
    const tagged object =
        new_object(b, type, ARRAY_DATA + (uint32_t)(size + 7) / 8 * 8, SMALL(size));
    put(b, object - 1 + ARRAY_DATA, bytes, size);
    return object;
}

#define NEW_BYTES(b, type, text) new_bytes(b, type, text, sizeof(text) - 1)

static tagged new_list(struct builder *b, const tagged *elements, size_t count) {
    const tagged list = new_bytes(b, ARRAY, elements, count * sizeof *elements);
    set(b, list, ARRAY_LENGTH, SMALL(count));
    return list;
}

static tagged new_shared(struct builder *b, tagged bytecode) {
    const tagged half = NEW_BYTES(b, STRING, "a\r\nb\n"),
                 source = new_object(b, ROPE, 32, SMALL(10));
    set(b, source, 16, half);
    set(b, source, 24, half);
    const tagged script = new_object(b, SCRIPT, 128, source);
    set(b, script, 16, NEW_BYTES(b, STRING, "/a.js"));
    set(b, script, 48, SMALL(2));
    const uint64_t flags = 1 << 12 | 1 << 14;
    const tagged scope = new_object(b, SCOPE, 72, flags | SMALL(flags));
    set(b, scope, 40, NEW_BYTES(b, STRING, "f"));
    const tagged shared = new_object(b, SHARED, 56, bytecode);
    set(b, shared, b->version.shared_name, scope);
    set(b, shared, b->version.shared_script, script);
    return shared;
}

// Returns an address in its instructions, which are followed by a table of one safepoint.
static uint64_t new_code(struct builder *b, uint32_t kind, tagged data, tagged positions) {
    static const uint8_t text[] = {0x0f, 0x84, 1,    0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0,
                                   0,    0,    0x91, 0, 0, 0, 0, 0, 0, 0, 5, 1, 0, 0};
    const struct v8_version *version = &b->version;
    const tagged code = new_object(b, CODE, version->code_stream ? 64 : 128, 0);
    if (version->code_stream) {
        const tagged stream = new_object(b, STREAM, 16, code);
        set(b, code, version->code_stream, stream);
        set(b, code, version->code_start, MEMORY_AT + b->used_bytes);
    }
    const uint64_t start = allocate(b, 32) - 1;
    put(b, start, text, sizeof text);
    set(b, code, version->code_deopt_data, data);
    set(b, code, version->code_positions, positions);
    put(b, code - 1 + version->code_flags, &kind, sizeof kind);
    put(b, code - 1 + version->code_size, &(uint32_t){8}, sizeof(uint32_t));
    return start + 2;
}

// The function has been inlined into itself, and says so by its positions or by a point.
static uint64_t new_optimised_code(struct builder *b, tagged shared, tagged bytecode) {
    const uint64_t inlining[] = {8, 0};
    tagged data[15] = {NEW_BYTES(b, ARRAY, "\4\0\0\4\0\2\0\0\0\0\0\0"), 0,
                       new_list(b, &bytecode, 1), [14] = SMALL(7)};
    data[b->version.deopt_literals] = new_list(b, &shared, 1);
    data[b->version.deopt_shared] = shared;
    data[b->version.deopt_inlinings] = new_bytes(b, ARRAY, inlining, sizeof inlining);
    const tagged positions = b->version.major == 13 ? NEW_BYTES(b, ARRAY, "")
                                                    : NEW_BYTES(b, ARRAY, "\0\x90\x80\x80\x80\x10");
    return new_code(b, BASELINE_KIND + 1, new_list(b, data, G_N_ELEMENTS(data)), positions);
}

// An optimised frame, a baseline one, an interpreted one, and the entry from C++.
static void build(struct builder *b) {
    static const int32_t operand_counts[TABLES_BYTES / 4] = {3, 3, 1, 1, 3, 1, 1, 1};
    put(b, MEMORY_AT + STACK_BYTES, operand_counts, sizeof operand_counts);
    b->used_bytes = STACK_BYTES + TABLES_BYTES;
    b->meta_map = allocate(b, 16);
    set(b, b->meta_map, 0, b->meta_map);
    const tagged bytecode = new_object(b, BYTECODE, BYTECODE_DATA + 8, SMALL(4));
    set(b, bytecode, b->version.bytecode_positions, NEW_BYTES(b, ARRAY, "\0\x10\4\x0c"));
    set(b, bytecode, BYTECODE_DATA, 0x04040404);
    const tagged shared = new_shared(b, bytecode), function = new_object(b, FUNCTION, 16, shared);
    const uint64_t baseline = new_code(b, BASELINE_KIND, bytecode, NEW_BYTES(b, ARRAY, "\1\7"));
    const uint64_t optimised = new_optimised_code(b, shared, bytecode);
    const uint64_t returns[] = {baseline + 1, BUILTINS_AT, BUILTINS_AT};
    enum { FRAME_BYTES = 80, FP_IN_FRAME = 64 };
    for (size_t i = 0; i < G_N_ELEMENTS(returns); i++) {
        const uint64_t at = MEMORY_AT + i * FRAME_BYTES;
        const uint64_t frame[] = {[3] = SMALL(BYTECODE_DATA),     bytecode,  0, function, function,
                                  at + FRAME_BYTES + FP_IN_FRAME, returns[i]};
        put(b, at, frame, sizeof frame);
    }
    set(b, MEMORY_AT + 3 * FRAME_BYTES + 1, FP_IN_FRAME - 8, 2 * (uint64_t)ENTRY_FRAME);
    b->process.thread.pc = (uint32_t)optimised;
    b->process.thread.sp = MEMORY_AT;
    b->process.thread.fp = MEMORY_AT + FP_IN_FRAME;
    b->process.thread.table_bytes = 32;
}

void fuzz_make_seeds() {
    for (size_t version = 0; version < G_N_ELEMENTS(versions); version++) {
        g_autofree struct builder *b = g_new0(struct builder, 1);
        struct memory *memory =
            memory_open(&(struct memory_source){read_memory, each_symbol, &b->process});
        struct v8_layout layout;
        if (!v8_layout_load(&layout, memory, versions[version].v8_major,
                            versions[version].v8_minor))
            g_error("the reader wants other versions or constants");
        memory_close(memory);
        b->version = layout.version;
        b->process.thread.version = (uint8_t)version;
        build(b);
        fuzz_seed(&b->process, offsetof(struct process, memory) + b->used_bytes);
    }
}
