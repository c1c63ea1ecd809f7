// The way in. Every libuv loop begins with epoll_create1, so its caller shows where libuv is.
#include "tracer/extension.h"
#include "tracer/folder.h"
#include "tracer/interpose.h"
#include "tracer/libuv/library.h"
#include "tracer/node/hooks.h"
#include "tracer/patch.h"
#include "tracer/system.h"

#include <sys/epoll.h>
#include <unistd.h>

enum { REMEMBERED_CALLERS = 16 };

// Callers in which no libuv could be hooked, so that none is searched twice.
static const void *hopeless[REMEMBERED_CALLERS];
static uint32_t hopeless_count;
static int (*real_epoll_create1)(int);

// The first libuv's patches are made together with all the others.
static bool commit_patches(const struct module *module) {
    static bool installed;
    if (!installed) {
        clock_install();
        node_install();
        CALL_EXTENSIONS(install, module);
    }
    installed = true;
    return patch_commit();
}

static const struct library *install(const struct module *module) {
    struct module collector;
    if (module_exporting("uvtrace_untraced", &collector))
        return nullptr;
    const char *refusal = nullptr;
    struct library *library = library_prepare(module, &refusal);
    if (library && commit_patches(module))
        return library_adopt(library);
    if (library)
        refusal = "it may not rewrite its own code (SELinux, seccomp or MemoryDenyWriteExecute)";
    patch_abandon();
    if (refusal)
        folder_mark_untraced(refusal);
    return nullptr;
}

static const struct library *library_of(const void *return_address) {
    struct module module;
    if (!module_of(return_address, &module))
        return nullptr;
    const struct library *library = library_hooked_in(&module);
    if (library)
        return library;
    for (uint32_t i = 0; i < REMEMBERED_CALLERS; i++) {
        if (hopeless[i] == return_address)
            return nullptr;
    }
    library = install(&module);
    if (!library)
        hopeless[hopeless_count++ % REMEMBERED_CALLERS] = return_address;
    return library;
}

[[gnu::constructor]] static void find_epoll_create1() {
    FIND_NEXT(real_epoll_create1, "epoll_create1");
}

INTERPOSED int epoll_create1(int flags) {
    const struct host_state host = host_state_save();
    patch_lock();
    const struct library *library = library_of(__builtin_return_address(0));
    patch_unlock();
    // Only the main thread's start-up is worth a ring before any loop runs. The child of a fork may
    // only be on its way to exec, as each of uvloop's is.
    if (library && !this_thread->refused && !thread_was_forked() && gettid() == getpid())
        thread_start(ROLE_MAIN);
    find_epoll_create1();
    host_state_restore(host);
    return real_epoll_create1(flags);
}
