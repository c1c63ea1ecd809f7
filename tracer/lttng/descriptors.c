#include "tracer/lttng/descriptors.h"

#include "tracer/patch.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*real_close_range)(unsigned first, unsigned last, int flags);

// This may run between vfork and exec, where opendir's malloc is not safe.
static void close_listed(int folder, unsigned first, unsigned last) {
    alignas(struct dirent) char entries[1024];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const void *)(entries + at);
            const unsigned long number = strtoul(entry->d_name, nullptr, 10);
            if (entry->d_name[0] != '.' && number >= first && number <= last &&
                (int)number != folder)
                close((int)number); // LTTng's, which passes over its own.
            at += entry->d_reclen;
        }
    }
}

static int guarded_close_range(unsigned first, unsigned last, int flags) {
    const int saved_errno = errno;
    const int folder =
        flags || first > last ? -1 : open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    errno = saved_errno;
    if (folder < 0)
        return real_close_range(first, last, flags);
    close_listed(folder, first, last);
    close(folder);
    errno = saved_errno;
    return 0;
}

// The C library's closefrom() calls its close_range() directly, so interposing would miss it.
bool guard_lttng_descriptors() {
    struct module libc;
    struct symbol function = {.name = "close_range"};
    if (module_of(dlsym(RTLD_NEXT, "getpid"), &libc))
        module_find_exported(&libc, &function, 1);
    if (!function.address)
        return true;
    patch_lock();
    const bool guarded =
        patch_detour(&function, (void *)guarded_close_range, (void **)&real_close_range) &&
        patch_commit();
    patch_unlock();
    return guarded;
}
