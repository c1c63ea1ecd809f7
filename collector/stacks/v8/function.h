// JavaScript functions, and places in them.
#pragma once

#include "collector/stacks/v8/script.h"

// Counted. The reader's thread makes it and never changes it.
struct js_frame {
    char *function;
    struct script *script; // NULL for a builtin.
    struct text_position at, function_start;
    uint32_t function_offset;
    enum language language;
    struct js_frame *inlined_into; // Owned; the next frame outward in the same machine frame.

    // For the one thread that turns these into plain frames, to remember its work by.
    const struct frame *resolved;
    uint64_t resolved_generation;
};

struct js_frame *js_frame_new(const char *function, enum language language);
struct js_frame *js_frame_ref(struct js_frame *frame);
void js_frame_unref(struct js_frame *frame); // Accepts NULL.

// Keeps the scripts that it has met.
struct functions;
struct functions *functions_open(const struct heap *heap);
void functions_forget(struct functions *functions); // After a full collection, which moves them.
void functions_close(struct functions *functions);

// The frame at an offset in a function's source, which is -1 if unknown. NULL if `shared` is not a
// SharedFunctionInfo.
struct js_frame *functions_frame(struct functions *functions, tagged shared, int32_t offset);

// The SharedFunctionInfo of a JSFunction; 0 for any other value.
tagged function_shared(const struct heap *heap, tagged function);
// The same for a function that a collection may have moved: its old copy keeps all but its map
// until the space is used again. The caller must confirm the result.
tagged moved_function_shared(const struct heap *heap, tagged function);

// The BytecodeArray of a SharedFunctionInfo, or of its baseline code; 0 if there is none.
tagged shared_bytecode(const struct heap *heap, tagged shared);
tagged unwrap_bytecode(const struct heap *heap, tagged data);
