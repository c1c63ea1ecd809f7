#include "tracer/node/v8_api.h"

#include <stdlib.h>
#include <string.h>

#define VERSION_FUNCTION "_ZN2v82V810GetVersionEv"

struct v8_api v8;

// Those of Node 18, 20, 22, 24 and 26.
static const uint16_t tested_versions[][2] = {{10, 2}, {11, 3}, {12, 4}, {13, 6}, {14, 6}};

void *v8_export(const char *name) {
    struct symbol symbol = {.name = name};
    module_find_exported(&v8.module, &symbol, 1);
    return symbol.address;
}

static bool resolve_functions() {
    bool complete = true;
#define RESOLVE(member, name) (complete &= (v8.member = v8_export(name)) != nullptr)
    RESOLVE(current_isolate, "_ZN2v87Isolate13TryGetCurrentEv");
    RESOLVE(event_loop, "_ZN4node19GetCurrentEventLoopEPN2v87IsolateE");
    RESOLVE(
        add_gc_prologue,
        "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
    RESOLVE(
        add_gc_epilogue,
        "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
    RESOLVE(call, V8_CALL);
    RESOLVE(new_function,
            v8.major < 14
                ? "_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_"
                  "5ValueEEEENS1_IS5_EEiNS_19ConstructorBehaviorENS_14SideEffectTypeE"
                : "_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_"
                  "5ValueEEEENS1_INS_4DataEEEiNS_19ConstructorBehaviorENS_14SideEffectTypeE");
    RESOLVE(new_string, "_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi");
    RESOLVE(compile,
            "_ZN2v86Script7CompileENS_5LocalINS_7ContextEEENS1_INS_6StringEEEPNS_12ScriptOriginE");
    RESOLVE(run, "_ZN2v86Script3RunENS_5LocalINS_7ContextEEE");
    RESOLVE(eternalize, "_ZN2v812api_internal10EternalizeEPNS_7IsolateEPNS_5ValueE");
    RESOLVE(try_catch_enter, "_ZN2v88TryCatchC1EPNS_7IsolateE");
    RESOLVE(try_catch_leave, "_ZN2v88TryCatchD1Ev");
    RESOLVE(is_function, "_ZNK2v85Value10IsFunctionEv");
    RESOLVE(is_buffer_view, "_ZNK2v85Value17IsArrayBufferViewEv");
    RESOLVE(buffer_data, "_ZN4node6Buffer4DataEN2v85LocalINS1_5ValueEEE");
    RESOLVE(microtask_queue, "_ZN2v87Context17GetMicrotaskQueueEv");
    return complete;
}

bool v8_resolve() {
    if (!module_exporting(VERSION_FUNCTION, &v8.module))
        return false;
    v8.version = v8_export(VERSION_FUNCTION);
    v8.isolate_key_exists = v8_export("_ZN2v88internal7Isolate20isolate_key_created_E");
    v8.set_idle = v8_export("_ZN2v87Isolate7SetIdleEb");
    char *rest;
    v8.major = (uint32_t)strtoul(v8.version(), &rest, 10);
    v8.minor = *rest ? (uint32_t)strtoul(rest + 1, nullptr, 10) : 0;
    // Another embedder, such as Electron, builds the same version with other layouts.
    const bool complete = resolve_functions() && strstr(v8.version(), "-node.");
    for (size_t i = 0; i < sizeof tested_versions / sizeof *tested_versions; i++)
        v8.tested |=
            complete && tested_versions[i][0] == v8.major && tested_versions[i][1] == v8.minor;
    return true;
}

v8_local v8_new_native(v8_local context, v8_native native) {
    return v8.new_function(context, native, nullptr, 0, 0, 0);
}

static v8_local compile(v8_isolate *isolate, v8_local context, const char *source) {
    v8_local text = v8.new_string(isolate, source, 0, -1);
    v8_local name = v8.new_string(isolate, V8_SCRIPT_NAME, 0, -1);
    // A v8::ScriptOrigin, which began with its isolate until V8 12.
    struct {
        v8_isolate *isolate;
        struct {
            v8_local name;
            int32_t line, column, options, script_id;
            v8_local source_map, host_options;
        } rest;
    } origin = {isolate, {.name = name, .script_id = -1}};
    return text && name ? v8.compile(context, text, v8.major < 12 ? (void *)&origin : &origin.rest)
                        : nullptr;
}

v8_local v8_run_function(v8_isolate *isolate, v8_local context, const char *source, int count,
                         v8_local *arguments) {
    void *try_catch[16]; // A v8::TryCatch takes 48 bytes.
    v8.try_catch_enter(try_catch, isolate);
    v8_local script = compile(isolate, context, source);
    v8_local function = script ? v8.run(script, context) : nullptr;
    v8_local result = function ? v8.call(function, context, function, count, arguments) : nullptr;
    v8.try_catch_leave(try_catch);
    return result;
}

void *v8_bytes(v8_local view) {
    return view && v8.is_buffer_view(view) ? v8.buffer_data(view) : nullptr;
}
