// Switches the notes on, in a program that `uvtrace explain` has started.
#include "tracer/extension.h"
#include "schemas/notes.h"
#include "tracer/explain/native_writes.h"
#include "tracer/explain/preamble.h"
#include "tracer/patch.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

static bool explaining, watching_writes;

static void watch_writes() {
    if (!watching_writes)
        native_writes_start(dlsym(RTLD_DEFAULT, "_ZN2v82V810GetVersionEv") != nullptr);
    watching_writes = true;
    print_hooks_queue();
    dlerror(); // A failed lookup of ours is not for the program to find.
}

// A program may print before it makes its loop. One with no libuv in sight is left alone.
[[gnu::constructor]] static void start() {
    explaining = secure_getenv(EXPLAIN_VARIABLE) != nullptr;
    if (!explaining)
        return;
    const int saved_errno = errno;
    if (dlsym(RTLD_DEFAULT, "uv_run")) {
        patch_lock();
        watch_writes();
        patch_commit();
        patch_unlock();
    }
    dlerror();
    errno = saved_errno;
}

static void install(const struct module *libuv) {
    if (!explaining)
        return;
    preamble_install(libuv);
    watch_writes(); // Again, for modules that have been loaded since.
}

static void flush(struct thread *thread) {
    if (explaining)
        native_writes_flush(thread);
}

static void thread_started(struct thread *thread) {
    thread->thorough |= explaining;
    flush(thread);
}

static void node_bootstrapped(struct thread *thread, v8_local context, v8_local arguments[4]) {
    if (explaining)
        preamble_run(thread, context, arguments);
}

static const struct extension explain_extension = {
    .install = install,
    .thread_started = thread_started,
    .sleeping = flush,
    .thread_ending = flush,
    .node_bootstrapped = node_bootstrapped,
};
REGISTER_EXTENSION(explain_extension);
