// An extension is a part of the shim that the loop's own tracing can do without. It registers
// these callbacks, any of which may be NULL. All run on the thread concerned, with errno saved.
#pragma once

#include "common/registry.h"
#include "tracer/node/v8_api.h"
#include "tracer/thread.h"

struct extension {
    // Once, when libuv has been found in `library`, and before any loop runs. May detour.
    void (*install)(const struct module *library);
    // The thread has a ring, and no event yet. The child of a fork gets here again.
    void (*thread_started)(struct thread *thread);
    // The ring is about to go: the thread or the process ends.
    void (*thread_ending)(struct thread *thread);
    // ring->collector_epoch has changed. Checked each time that the loop has waited.
    void (*collector_changed)(struct thread *thread);
    // The loop of a `thorough` thread is about to poll, and may sleep.
    void (*sleeping)(struct thread *thread);
    // Node has process.nextTick, and none of the program's code has run. The arguments are
    // (process, require, internalBinding, primordials); thread->isolate is set.
    void (*node_bootstrapped)(struct thread *thread, v8_local context, v8_local arguments[4]);
    void (*isolate_ending)(struct thread *thread);
    // Before and after each pause of the garbage collector.
    void (*collecting)(struct thread *thread, enum gc_kind kind, bool begins);
};

#define REGISTER_EXTENSION(extension) REGISTER(uvtrace_extensions, extension)
REGISTRY(uvtrace_extensions, struct extension);

#define CALL_EXTENSIONS(callback, ...)                                                             \
    for (const struct extension *const *each = __start_uvtrace_extensions;                         \
         each != __stop_uvtrace_extensions; each++)                                                \
        if ((*each)->callback)                                                                     \
    (*each)->callback(__VA_ARGS__)
