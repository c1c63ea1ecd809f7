// V8's C++ API, called from C. A Local or MaybeLocal is one pointer, and NULL when empty.
#pragma once

#include "tracer/module.h"

typedef struct v8_handle *v8_local;
typedef struct v8_isolate v8_isolate;
// The layout of its argument, a FunctionCallbackInfo, differs between versions, so natives take
// their input from memory shared through a typed array (v8_bytes).
typedef void (*v8_native)(const void *callback_info);
typedef void (*v8_gc_callback)(v8_isolate *isolate, int type, int flags, void *data);

struct v8_api {
    struct module module;  // Holds V8 and Node.
    uint32_t major, minor; // Of V8; 0 in a program without it.
    bool tested;           // Whether our fixed offsets are known to hold in this version.
    // V8 10 keeps a thread's isolate under a pthread key. Until it has made one, current_isolate()
    // reads another library's. NULL in later versions.
    const _Atomic bool *isolate_key_exists;
    const void *set_idle; // Sets a flag. Node's prepare callback and one check callback do no more.

    const char *(*version)();
    v8_isolate *(*current_isolate)(); // Gives NULL on a thread that has none.
    void (*add_gc_prologue)(v8_isolate *, v8_gc_callback, void *data, int types);
    void (*add_gc_epilogue)(v8_isolate *, v8_gc_callback, void *data, int types);
    v8_local (*call)(v8_local function, v8_local context, v8_local receiver, int count,
                     v8_local *arguments); // From V8 13 it leads to our hook on the other.
    v8_local (*new_function)(v8_local context, v8_native, v8_local data, int length,
                             int constructor_behavior, int side_effect_type);
    v8_local (*new_string)(v8_isolate *, const char *text, int type, int length);
    v8_local (*compile)(v8_local context, v8_local source, void *origin);
    v8_local (*run)(v8_local script, v8_local context);
    void (*try_catch_enter)(void *, v8_isolate *);
    void (*try_catch_leave)(void *);
    v8_local (*eternalize)(v8_isolate *, v8_local);
    bool (*is_function)(v8_local);
    bool (*is_buffer_view)(v8_local);
    void *(*buffer_data)(v8_local view);
    void *(*microtask_queue)(v8_local context);
    void *(*event_loop)(v8_isolate *);
};

[[gnu::visibility("hidden")]] extern struct v8_api v8;

#define V8_CALL "_ZN2v88Function4CallENS_5LocalINS_7ContextEEENS1_INS_5ValueEEEiPS5_"

// False in a program that is not Node.
bool v8_resolve();

// Any other of V8's or Node's exports, by its mangled name; NULL if there is none.
void *v8_export(const char *name);

v8_local v8_new_native(v8_local context, v8_native native);

// Evaluates `source` to a function and calls it; NULL if that throws. The script is named
// V8_SCRIPT_NAME, so it counts as the runtime's. Handles go to the scope of the hooked caller.
v8_local v8_run_function(v8_isolate *isolate, v8_local context, const char *source, int count,
                         v8_local *arguments);
#define V8_SCRIPT_NAME "node:internal/uvtrace"

// The memory of a typed array that JavaScript keeps alive; NULL for any other value.
void *v8_bytes(v8_local view);
