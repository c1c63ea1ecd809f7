// Preloaded beside the shim, this makes the shim's own calls of libc fail: those numbered from
// $FAIL_FIRST to $FAIL_LAST. Each such call's name is appended to the file "failed".
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

typedef long (*function)(long, long, long, long, long, long, long); // syscall() takes seven.

static uintptr_t shim_start, shim_end;
static long first, last;
static atomic_long calls;

static int find_shim(struct dl_phdr_info *module, size_t size, void *unused) {
    for (int i = 0; strstr(module->dlpi_name, "libuvtrace.so") && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            shim_start = module->dlpi_addr + segment->p_vaddr;
            shim_end = shim_start + segment->p_memsz;
        }
    }
    return 0;
}

[[gnu::constructor]] static void start() {
    first = atol(getenv("FAIL_FIRST"));
    last = atol(getenv("FAIL_LAST"));
    dl_iterate_phdr(find_shim, nullptr);
}

static void note(const char *line) {
    enum { HERE = -100, APPEND_OR_CREATE = 02101 };
    const function call = (function)dlsym(RTLD_NEXT, "syscall");
    const long file = call(SYS_openat, HERE, (long)"failed", APPEND_OR_CREATE, 0600, 0, 0);
    call(SYS_write, file, (long)line, (long)strlen(line), 0, 0, 0);
    call(SYS_close, file, 0, 0, 0, 0, 0);
}

static bool fails(const void *caller, const char *line) {
    if ((uintptr_t)caller < shim_start || (uintptr_t)caller >= shim_end)
        return false;
    const long number = ++calls;
    if (number < first || number > last)
        return false;
    note(line);
    errno = ENOMEM;
    return true;
}

#define FALLIBLE(name, failure)                                                                    \
    long failing_##name(long, long, long, long, long, long, long) __asm__(#name);                  \
    long failing_##name(long a, long b, long c, long d, long e, long f, long g) {                  \
        static function real;                                                                      \
        if (!real)                                                                                 \
            real = (function)dlsym(RTLD_NEXT, #name);                                              \
        return fails(__builtin_return_address(0), #name "\n") ? (failure)                          \
                                                              : real(a, b, c, d, e, f, g);         \
    }

// clang-format off
FALLIBLE(access, -1) FALLIBLE(fchmod, -1) FALLIBLE(fcntl, -1) FALLIBLE(flock, -1)
FALLIBLE(fstat, -1) FALLIBLE(fstatat, -1) FALLIBLE(fstatfs, -1) FALLIBLE(futimens, -1)
FALLIBLE(getcwd, 0) FALLIBLE(getrandom, -1) FALLIBLE(getrlimit, -1) FALLIBLE(lstat, -1)
FALLIBLE(madvise, -1) FALLIBLE(mkdir, -1) FALLIBLE(mknod, -1) FALLIBLE(mmap, -1)
FALLIBLE(mprotect, -1) FALLIBLE(munmap, -1) FALLIBLE(open, -1) FALLIBLE(openat, -1)
FALLIBLE(prctl, -1) FALLIBLE(pread, -1) FALLIBLE(read, -1) FALLIBLE(readlink, -1)
FALLIBLE(renameat, -1) FALLIBLE(stat, -1) FALLIBLE(syscall, -1) FALLIBLE(uname, -1)
FALLIBLE(unlinkat, -1) FALLIBLE(posix_fallocate, ENOMEM) FALLIBLE(pthread_getattr_np, ENOMEM)
FALLIBLE(pthread_key_create, ENOMEM) FALLIBLE(pthread_setspecific, ENOMEM)
