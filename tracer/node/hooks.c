// An isolate's life: its bootstrap, each call into JavaScript, its GC pauses and its end.
#include "tracer/node/hooks.h"

#include "tracer/code.h"
#include "tracer/emit.h"
#include "tracer/extension.h"
#include "tracer/node/describe.h"
#include "tracer/node/drains.h"
#include "tracer/node/exit_frame.h"
#include "tracer/node/shared.h"
#include "tracer/node/startup.h"
#include "tracer/patch.h"

#include <errno.h>

static const char node_preamble[] = {
#embed "tracer/node/preamble.js"
    , 0};

// A bootstrap script is called with (process, require, internalBinding, primordials). In a worker
// the first few run before process.nextTick exists.
enum { BOOTSTRAP_ARGUMENTS = 4, MAX_BOOTSTRAP_TRIES = 16 };
enum { V8_GC_ALL = 31 };

static v8_local (*call_in_isolate)(v8_local, v8_isolate *, v8_local, v8_local, int, v8_local *);
static void (*dispose)(v8_isolate *), (*deinitialize)(v8_isolate *);
static thread_local uint32_t bootstrap_tries;

// V8's GCType bits. A minor mark-sweep was given bit 1 in V8 10.
static enum gc_kind gc_kind_of(int type) {
    return type & 3   ? GC_MINOR
           : type & 4 ? GC_MAJOR
           : type & 8 ? GC_INCREMENTAL
                      : GC_WEAK_CALLBACKS;
}

static bool is_in_gc(const struct thread *thread) {
    const uint32_t depth = span_depth(thread);
    return depth && (depth > STATE_MAX_DEPTH ||
                     open_span_kind(&thread->ring->state.open[depth - 1]) == EVENT_GC);
}

static void on_gc(v8_isolate *isolate, int type, int, void *begins) {
    struct thread *thread = thread_current();
    if (!thread || thread->isolate != isolate)
        return;
    const int host_errno = errno;
    if (begins)
        emit_event(thread, &(struct event){EVENT_GC, gc_kind_of(type)}, stamp(thread));
    CALL_EXTENSIONS(collecting, thread, gc_kind_of(type), begins != nullptr);
    if (!begins && is_in_gc(thread))
        emit_leave(thread, 0, stamp(thread));
    errno = host_errno;
}

static void adopt_isolate(struct thread *thread, v8_isolate *isolate, v8_local context,
                          v8_local check) {
    thread->isolate = isolate;
    thread->exit_fp = find_exit_fp(isolate, context);
    thread->startup.check = v8.eternalize(isolate, check);
    thread->drains.shared = v8_bytes(v8.call(check, context, check, 0, nullptr));
    v8.add_gc_prologue(isolate, on_gc, thread, V8_GC_ALL);
    v8.add_gc_epilogue(isolate, on_gc, nullptr, V8_GC_ALL);
    thread->ring->queues_traced = thread->drains.shared != nullptr;
}

static void try_bootstrap(v8_local context, v8_local arguments[BOOTSTRAP_ARGUMENTS]) {
    const uint32_t tries = bootstrap_tries + 1;
    bootstrap_tries = MAX_BOOTSTRAP_TRIES; // The preamble makes calls of its own.
    v8_isolate *isolate = v8.current_isolate();
    // Other users of V8 in the process have no event loop.
    if (!isolate || !v8.is_function(arguments[1]) || !v8.is_function(arguments[2])) {
        bootstrap_tries = tries;
        return;
    }
    struct thread *thread = v8.event_loop(isolate) ? thread_start(ROLE_WORKER) : nullptr;
    if (!thread || !thread->ring->state.starting)
        return;
    if (!drains_hook_microtasks(context)) {
        thread_degrade(thread, "v8",
                       "V8's microtask queue could not be hooked, so queues are unknown");
        return;
    }
    v8_local inputs[] = {arguments[0], arguments[1], arguments[2], arguments[3],
                         v8_new_native(context, drains_begin_ticks)};
    v8_local check =
        inputs[4] ? v8_run_function(isolate, context, node_preamble, 5, inputs) : nullptr;
    if (check && v8.is_function(check)) {
        adopt_isolate(thread, isolate, context, check);
        CALL_EXTENSIONS(node_bootstrapped, thread, context, arguments);
    } else {
        bootstrap_tries = tries;
    }
}

// Only JavaScript can tell, and here there is a context and a handle scope to ask in.
static void check_entry(struct thread *thread, v8_local context) {
    v8_local check = thread->startup.check;
    if (!check || v8.current_isolate() != thread->isolate)
        return;
    thread->startup.check = nullptr; // From V8 13 the one Call goes through the other.
    v8.call(check, context, check, 1, &check);
    thread->startup.check = check;
}

// Most calls need nothing, and are passed on as jumps: a frame of ours would cost each a
// mispredicted return.
EMIT_INLINE bool call_needs_care(int count) {
    const struct thread *thread = this_thread;
    return UNLIKELY(count == BOOTSTRAP_ARGUMENTS && bootstrap_tries < MAX_BOOTSTRAP_TRIES) ||
           (thread->ring && UNLIKELY(thread->drains.tick_depth || thread->ring->state.starting));
}

// `isolate` is NULL for the Call that takes none.
[[gnu::noinline]] static v8_local call_with_care(v8_local function, v8_isolate *isolate,
                                                 v8_local context, v8_local receiver, int count,
                                                 v8_local *arguments) {
    if (count == BOOTSTRAP_ARGUMENTS && bootstrap_tries < MAX_BOOTSTRAP_TRIES) {
        const int host_errno = errno;
        try_bootstrap(context, arguments);
        errno = host_errno;
    }
    struct thread *thread = thread_current();
    // A tick that throws leaves its drain without the look at an empty queue that would end it.
    if (thread && thread->drains.tick_depth && thread->exit_fp && !*thread->exit_fp)
        emit_unwind(thread, thread->drains.tick_depth - 1);
    const bool starting = thread && thread->ring->state.starting;
    if (starting)
        thread->drains.call_depth++;
    v8_local result = isolate
                          ? call_in_isolate(function, isolate, context, receiver, count, arguments)
                          : v8.call(function, context, receiver, count, arguments);
    if (starting && thread->ring && !--thread->drains.call_depth && result &&
        thread->ring->state.starting)
        check_entry(thread, context);
    return result;
}

EVERY_EVENT static v8_local call_hook(v8_local function, v8_local context, v8_local receiver,
                                      int count, v8_local *arguments) {
    return call_needs_care(count)
               ? call_with_care(function, nullptr, context, receiver, count, arguments)
               : v8.call(function, context, receiver, count, arguments);
}

EVERY_EVENT static v8_local call_in_isolate_hook(v8_local function, v8_isolate *isolate,
                                                 v8_local context, v8_local receiver, int count,
                                                 v8_local *arguments) {
    return call_needs_care(count)
               ? call_with_care(function, isolate, context, receiver, count, arguments)
               : call_in_isolate(function, isolate, context, receiver, count, arguments);
}

static void forget_isolate(const v8_isolate *isolate) {
    struct thread *thread = thread_current();
    if (!thread || !isolate || thread->isolate != isolate)
        return;
    const int host_errno = errno;
    CALL_EXTENSIONS(isolate_ending, thread);
    if (thread->drains.tick_depth)
        emit_unwind(thread, thread->drains.tick_depth - 1);
    thread->isolate = nullptr;
    thread->exit_fp = nullptr;
    thread->drains.shared = nullptr;
    thread->startup.check = nullptr;
    errno = host_errno;
}

static void dispose_hook(v8_isolate *isolate) {
    forget_isolate(isolate);
    dispose(isolate);
}

static void deinitialize_hook(v8_isolate *isolate) {
    forget_isolate(isolate);
    deinitialize(isolate);
}

// True too if this V8 has no such function.
static bool detour(const char *name, void *hook, void *original) {
    struct symbol function = {.name = name};
    module_find_exported(&v8.module, &function, 1);
    return !function.address || patch_detour(&function, hook, original);
}

#define V8_CALL_IN_ISOLATE                                                                         \
    "_ZN2v88Function4CallEPNS_7IsolateENS_5LocalINS_7ContextEEENS3_INS_5ValueEEEiPS7_"

static bool call_only_forwards() {
    const void *other = v8_export(V8_CALL_IN_ISOLATE);
    return other && code_is_brief(&v8.module, (const void *)v8.call, other);
}

// The ends come first: without them an isolate must never be adopted.
static bool queue_patches() {
    return detour("_ZN2v87Isolate7DisposeEv", dispose_hook, &dispose) &&
           detour("_ZN2v87Isolate12DeinitializeEv", deinitialize_hook, &deinitialize) &&
           detour(V8_CALL_IN_ISOLATE, call_in_isolate_hook, &call_in_isolate) &&
           (call_only_forwards() || detour(V8_CALL, call_hook, &v8.call));
}

void node_install() {
    if (!v8_resolve())
        return;
    if (!feature_wanted(FEATURE_V8))
        process_degrade(
            "v8", "it was left off, so queues, GC pauses and JavaScript functions are unknown");
    else if (!v8.tested)
        process_degrade("v8", "this V8 is not that of Node 18, 20, 22, 24 or 26, so queues, GC "
                              "pauses and JavaScript functions are unknown");
    else if (node_builds_snapshot())
        process_degrade("v8", "Node is building a snapshot, which must not hold any of uvtrace");
    else if (!queue_patches())
        process_degrade(
            "v8",
            "V8 could not be hooked, so queues, GC pauses and JavaScript functions are unknown");
}
