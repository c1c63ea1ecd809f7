// Where one build of V8 keeps things. Offsets are in bytes from an object's start.
#pragma once

#include "collector/stacks/v8/memory.h"

// What no post-mortem constant gives under the same name in every version.
struct v8_version {
    uint32_t major, minor;
    uint32_t shared_name, shared_script, shared_length;
    uint32_t script_source_url; // The source map's URL follows it.
    uint32_t bytecode_positions;
    // Baseline code keeps its bytecode and its table of bytecode offsets in these first two.
    uint32_t code_deopt_data, code_positions, code_flags, code_size;
    uint32_t code_stream, code_start; // 0 where a Code object holds its own instructions.
    uint32_t deopt_literals, deopt_shared, deopt_inlinings; // Indexes into deoptimisation data.
};

// Values of Node's v8dbg_* symbols; -1 for one that this version does not have.
struct v8_constants {
    int32_t tagged_size, function_shared, bytecode_data, scope_first_variable, baseline_kind;
    int32_t function_type, shared_type, script_type, scope_type, bytecode_type, code_type;
    int32_t stream_type, debug_info_type, interpreter_data_type;
    int32_t entry_frame, construct_entry_frame, builtin_exit_frame, wasm_frame;
};

struct v8_layout {
    struct v8_version version;
    struct v8_constants constants;
};

// False for a version or a kind of build whose layout is not known.
bool v8_layout_load(struct v8_layout *layout, struct memory *memory, uint32_t major,
                    uint32_t minor);
