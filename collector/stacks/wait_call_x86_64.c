#include "collector/stacks/wait_call.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/syscall.h>

enum object { NOTHING, DESCRIPTOR, PATH, PATH_SECOND, CHILD };

static const struct known_call {
    int64_t number;
    const char *name;
    enum object object;
} known_calls[] = {
// clang-format off
#define CALL(name, object) {SYS_##name, #name, object}
    CALL(read, DESCRIPTOR), CALL(readv, DESCRIPTOR), CALL(pread64, DESCRIPTOR),
    CALL(preadv, DESCRIPTOR), CALL(write, DESCRIPTOR), CALL(writev, DESCRIPTOR),
    CALL(pwrite64, DESCRIPTOR), CALL(pwritev, DESCRIPTOR), CALL(close, NOTHING),
    CALL(fsync, DESCRIPTOR), CALL(fdatasync, DESCRIPTOR), CALL(ftruncate, DESCRIPTOR),
    CALL(fallocate, DESCRIPTOR), CALL(flock, DESCRIPTOR), CALL(fcntl, DESCRIPTOR),
    CALL(ioctl, DESCRIPTOR), CALL(fstat, DESCRIPTOR), CALL(getdents64, DESCRIPTOR),
    CALL(sendfile, DESCRIPTOR), CALL(copy_file_range, DESCRIPTOR), CALL(splice, DESCRIPTOR),
    CALL(connect, DESCRIPTOR), CALL(accept, DESCRIPTOR), CALL(accept4, DESCRIPTOR),
    CALL(recvfrom, DESCRIPTOR), CALL(recvmsg, DESCRIPTOR), CALL(recvmmsg, DESCRIPTOR),
    CALL(sendto, DESCRIPTOR), CALL(sendmsg, DESCRIPTOR), CALL(sendmmsg, DESCRIPTOR),
    CALL(open, PATH), CALL(stat, PATH), CALL(lstat, PATH), CALL(access, PATH),
    CALL(readlink, PATH), CALL(rename, PATH), CALL(unlink, PATH), CALL(mkdir, PATH),
    CALL(rmdir, PATH), CALL(statfs, PATH), CALL(chmod, PATH), CALL(link, PATH),
    CALL(openat, PATH_SECOND), CALL(statx, PATH_SECOND), CALL(newfstatat, PATH_SECOND),
    CALL(unlinkat, PATH_SECOND), CALL(renameat, PATH_SECOND), CALL(faccessat, PATH_SECOND),
    CALL(epoll_wait, CHILD), CALL(epoll_pwait, CHILD), CALL(wait4, CHILD), CALL(waitid, CHILD),
    CALL(poll, NOTHING), CALL(ppoll, NOTHING), CALL(select, NOTHING), CALL(pselect6, NOTHING),
    CALL(futex, NOTHING), CALL(nanosleep, NOTHING), CALL(clock_nanosleep, NOTHING),
    CALL(pause, NOTHING), CALL(rt_sigsuspend, NOTHING), CALL(rt_sigtimedwait, NOTHING),
    CALL(clone, NOTHING), CALL(fork, NOTHING), CALL(vfork, NOTHING), CALL(sync, NOTHING),
    CALL(mmap, NOTHING), CALL(munmap, NOTHING), CALL(mprotect, NOTHING), CALL(madvise, NOTHING),
    CALL(msync, NOTHING), CALL(brk, NOTHING), CALL(getrandom, NOTHING), CALL(semop, NOTHING),
    CALL(semtimedop, NOTHING), CALL(msgrcv, NOTHING), CALL(restart_syscall, NOTHING),
#undef CALL
    // clang-format on
};

static char *read_path(const struct task *task, uint64_t address) {
    enum { PAGE_BYTES = 4096 };
    char path[PAGE_BYTES + 1] = "";
    const size_t in_first_page = PAGE_BYTES - address % PAGE_BYTES;
    if (task_read_memory(task, address, path, in_first_page))
        task_read_memory(task, address + in_first_page, path + in_first_page,
                         PAGE_BYTES - in_first_page);
    return *path ? g_strdup(path) : nullptr;
}

static char *describe_object(const struct task *task, const struct task_call *call,
                             enum object object, uint64_t busy_since_ns) {
    switch (object) {
    case DESCRIPTOR:
        return task_descriptor_path(task, (int)call->arguments[0]);
    case PATH:
    case PATH_SECOND:
        return read_path(task, call->arguments[object == PATH_SECOND]);
    case CHILD: {
        g_autofree char *name = task_newest_child(task, busy_since_ns);
        return name ? g_strconcat("child ", name, nullptr) : nullptr;
    }
    default:
        return nullptr;
    }
}

char *describe_wait_call(const struct task *task, const struct task_call *call,
                         uint64_t busy_since_ns) {
    if (!call->sp)
        return nullptr;
    if (call->number < 0)
        return g_strdup("a page fault");
    for (size_t i = 0; i < G_N_ELEMENTS(known_calls); i++) {
        const struct known_call *known = &known_calls[i];
        if (known->number != call->number)
            continue;
        g_autofree char *object = describe_object(task, call, known->object, busy_since_ns);
        return object ? g_strdup_printf("%s (%s)", known->name, object) : g_strdup(known->name);
    }
    return g_strdup_printf("system call %" PRId64, call->number);
}
