#include "tracer/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct host_state host_state_save() {
    struct host_state host = {errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &host.cancel_state);
    return host;
}

void host_state_restore(struct host_state host) {
    pthread_setcancelstate(host.cancel_state, nullptr);
    errno = host.error;
}

size_t read_small_file(const char *path, char *text, size_t size) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    const size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
}

uint64_t read_clock_ns(clockid_t clock) {
    const int host_errno = errno;
    struct timespec now = {};
    clock_gettime(clock, &now);
    errno = host_errno;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t address_space_share() {
    enum { SHARES = 128 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0)
        return 0;
    return limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur / SHARES;
}

void *map_wiped_on_fork(size_t size) {
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return nullptr;
    if (madvise(memory, size, MADV_WIPEONFORK) == 0)
        return memory;
    munmap(memory, size);
    return nullptr;
}

void copy_text(char *to, size_t size, const char *text) {
    *(char *)mempcpy(to, text, strnlen(text, size - 1)) = '\0';
}

bool make_absolute(char *out, size_t size, const char *path) {
    size_t length = 0;
    if (*path != '/') {
        if (!getcwd(out, size))
            return false;
        length = strlen(out);
        if (length > 1)
            out[length++] = '/';
        path += strncmp(path, "./", 2) == 0 ? 2 : 0;
    }
    if (length + strlen(path) >= size)
        return false;
    copy_text(out + length, size - length, path);
    return true;
}
