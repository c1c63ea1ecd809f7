#include "collector/symbols/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool same_as_ours(pid_t pid, const char *entry) {
    char their_path[64], our_path[64];
    snprintf(their_path, sizeof their_path, "/proc/%d/%s", pid, entry);
    snprintf(our_path, sizeof our_path, "/proc/self/%s", entry);
    struct stat theirs, ours;
    return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

struct root root_of_process(pid_t pid) {
    struct root root = {"/"};
    if (!same_as_ours(pid, "root") || !same_as_ours(pid, "ns/mnt"))
        snprintf(root.path, sizeof root.path, "/proc/%d/root", pid);
    return root;
}

static void close_keeping_errno(int fd) {
    const int saved = errno;
    close(fd);
    errno = saved;
}

// O_PATH finds a file without the effects that opening it may have.
static int locate(const char *root, const char *path) {
    if (strcmp(root, "/") == 0)
        return open(path, O_PATH | O_CLOEXEC);
    const int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    const int located = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    close_keeping_errno(folder);
    return located;
}

int root_open_file(const char *root, const char *path, struct stat *status) {
    const int located = locate(root, path);
    if (located < 0)
        return -1;
    int fd = -1;
    if (fstat(located, status) == 0 && S_ISREG(status->st_mode)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", located);
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    } else {
        errno = ENOTSUP;
    }
    close_keeping_errno(located);
    return fd;
}

bool same_file_version(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}
