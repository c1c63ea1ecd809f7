#include "collector/stacks/v8/layout.h"

#include <glib.h>
#include <string.h>

#define CONSTANT_PREFIX "v8dbg_"

// clang-format off
static const struct v8_version versions[] = {
    //       shared      script  bytecode  code                    deoptimisation data
    {10, 2,  16, 32, 40, 104,    32,       16, 24, 48, 40,  0,  0, 2, 6, 7}, // Node 18
    {11, 3,  16, 32, 40, 112,    32,       16, 24, 48, 56, 32, 40, 2, 6, 7}, // Node 20
    {12, 4,  16, 32, 40, 112,    24,        8, 16, 48, 52, 32, 40, 2, 6, 7}, // Node 22
    {13, 6,  24, 40, 48, 112,    24,        8, 16, 52, 56, 32, 40, 3, 7, 8}, // Node 24
    {14, 6,  24, 40, 48, 112,    24,        8, 16, 52, 56, 32, 40, 3, 7, 8}, // Node 26
};
// clang-format on

static const struct constant {
    size_t place;
    const char *name;
    bool optional;
} constants[] = {
#define AT(member) offsetof(struct v8_constants, member)
    {AT(tagged_size), "TaggedSize"},
    {AT(function_shared), "class_JSFunction__shared__SharedFunctionInfo"},
    {AT(bytecode_data), "class_BytecodeArray__data__uintptr_t"},
    {AT(scope_first_variable), "scopeinfo_idx_first_vars"},
    {AT(baseline_kind), "CodeKindBaseline"},
    {AT(function_type), "type_JSFunction__JS_FUNCTION_TYPE"},
    {AT(shared_type), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
    {AT(script_type), "type_Script__SCRIPT_TYPE"},
    {AT(scope_type), "type_ScopeInfo__SCOPE_INFO_TYPE"},
    {AT(bytecode_type), "type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
    {AT(code_type), "type_Code__CODE_TYPE"},
    {AT(stream_type), "type_InstructionStream__INSTRUCTION_STREAM_TYPE", true},
    {AT(debug_info_type), "type_DebugInfo__DEBUG_INFO_TYPE"},
    {AT(interpreter_data_type), "type_InterpreterData__INTERPRETER_DATA_TYPE"},
    {AT(entry_frame), "frametype_EntryFrame"},
    {AT(construct_entry_frame), "frametype_ConstructEntryFrame"},
    {AT(builtin_exit_frame), "frametype_BuiltinExitFrame"},
    {AT(wasm_frame), "frametype_WasmFrame", true},
#undef AT
};

static void note_constant(const char *name, uint64_t address, uint64_t, void *data) {
    uint64_t *addresses = data;
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        if (strcmp(name + strlen(CONSTANT_PREFIX), constants[i].name) == 0)
            addresses[i] = address;
    }
}

static bool load_constants(struct v8_constants *values, struct memory *memory) {
    enum { LARGEST = UINT16_MAX };
    uint64_t addresses[G_N_ELEMENTS(constants)] = {};
    memory_each_symbol(memory, CONSTANT_PREFIX, false, note_constant, addresses);
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        int32_t value;
        if (!memory_read(memory, addresses[i], &value, sizeof value) || value < 0 ||
            value > LARGEST)
            value = -1;
        if (value < 0 && !constants[i].optional)
            return false;
        memcpy((char *)values + constants[i].place, &value, sizeof value);
    }
    return values->tagged_size == sizeof(uint64_t); // Not a build with compressed pointers.
}

bool v8_layout_load(struct v8_layout *layout, struct memory *memory, uint32_t major,
                    uint32_t minor) {
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        if (versions[i].major == major && versions[i].minor == minor) {
            layout->version = versions[i];
            return load_constants(&layout->constants, memory);
        }
    }
    return false;
}
