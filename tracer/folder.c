#include "tracer/folder.h"

#include "tracer/settings.h"
#include "tracer/system.h"
#include "tracer/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SWEPT_NAME "swept"

enum {
    DEAD_RINGS_KEPT = 8,
    // With more files than this, a sweep takes long enough to be worth doing only once a second.
    CROWD = 32,
    RING_NAME_BYTES = 48,
};

static _Atomic bool listening;

const char *rings_folder() {
    static thread_local char path[32];
    if (*settings()->folder)
        return settings()->folder;
    if (!*path)
        snprintf(path, sizeof path, RINGS_FOLDER_FORMAT, geteuid());
    return path;
}

static bool is_private_folder(const struct stat *status) {
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

int folder_open() {
    if (settings()->folder_too_long)
        return -1;
    const char *path = rings_folder();
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = open(path, flags);
    if (folder < 0) {
        mkdir(path, S_IRWXU);
        folder = open(path, flags);
    }
    struct stat status;
    if (folder >= 0 && (fstat(folder, &status) != 0 || !is_private_folder(&status))) {
        close(folder);
        return -1;
    }
    return folder;
}

// Whether someone holds a file's lock. Fills `status`, and fails safe: unknown counts as held.
static bool is_locked(int folder, const char *name, struct stat *status) {
    const int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return true;
    const bool locked = fstat(file, status) != 0 || flock(file, LOCK_SH | LOCK_NB) != 0;
    flock(file, LOCK_UN); // Another thread may have forked a copy of the descriptor meanwhile.
    close(file);
    return locked;
}

// In doubt there is one, so that a ring is left for it rather than removed unread.
bool folder_probe_collector(int folder) {
    struct stat status;
    errno = 0;
    listening = is_locked(folder, COLLECTOR_LOCK_NAME, &status) && errno != ENOENT;
    return listening;
}

bool collector_listens() {
    return listening;
}

static void touch(int folder, const char *name) {
    const int file = openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                            S_IRUSR | S_IWUSR);
    if (file >= 0) {
        futimens(file, nullptr);
        close(file);
    }
}

// Takes no descriptor, since a lack of them may be the reason.
void folder_mark_untraced(const char *reason) {
    const char *folder = rings_folder();
    if (settings()->folder_too_long)
        return;
    mkdir(folder, S_IRWXU);
    struct stat status;
    char path[sizeof settings()->folder + NAME_MAX];
    snprintf(path, sizeof path, "%s/" UNTRACED_PREFIX "%s", folder, reason);
    if (lstat(folder, &status) == 0 && is_private_folder(&status))
        mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0);
}

struct sweep {
    int folder;
    size_t seen, kept;
    struct dead_ring {
        uint64_t made_ns;
        char name[RING_NAME_BYTES];
    } newest[DEAD_RINGS_KEPT];
};

static void consider(struct sweep *sweep, const char *name) {
    struct stat status;
    const char *suffix = strrchr(name, '.');
    if (!suffix || (strcmp(suffix, RING_SUFFIX) != 0 && strcmp(suffix, NEW_RING_SUFFIX) != 0) ||
        strlen(name) >= RING_NAME_BYTES || is_locked(sweep->folder, name, &status))
        return;
    struct dead_ring ring = {(uint64_t)status.st_mtim.tv_sec * 1000000000 +
                             (uint64_t)status.st_mtim.tv_nsec};
    copy_text(ring.name, sizeof ring.name, name);
    for (size_t i = 0; i < sweep->kept; i++) { // Newest first, so the oldest is handed along.
        if (ring.made_ns > sweep->newest[i].made_ns) {
            const struct dead_ring older = sweep->newest[i];
            sweep->newest[i] = ring;
            ring = older;
        }
    }
    if (sweep->kept < DEAD_RINGS_KEPT)
        sweep->newest[sweep->kept++] = ring;
    else
        unlinkat(sweep->folder, ring.name, 0);
}

void folder_sweep(int folder) {
    struct stat swept;
    if (fstatat(folder, SWEPT_NAME, &swept, 0) == 0 &&
        (uint64_t)swept.st_mtim.tv_sec == read_clock_ns(CLOCK_REALTIME_COARSE) / 1000000000)
        return;
    struct sweep sweep = {.folder = folder};
    alignas(struct dirent) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; sweep.seen++) {
            const struct dirent *entry = (const void *)(entries + at);
            consider(&sweep, entry->d_name);
            at += entry->d_reclen;
        }
    }
    if (sweep.seen > CROWD)
        touch(folder, SWEPT_NAME);
}
