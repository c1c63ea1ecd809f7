#include "collector/rings_folder.h"

#include "schemas/ring.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define TEMPORARY_PREFIX "uvtrace-record-"

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, ABANDONED_AFTER_S = 10 };

static char *shared_rings_path() {
    const char *chosen = getenv("UVTRACE_DIR");
    // With a final slash, a symbolic link would be followed after all.
    return chosen && *chosen ? g_canonicalize_filename(chosen, nullptr)
                             : g_strdup_printf(RINGS_FOLDER_FORMAT, geteuid());
}

static const char *fault_of(const struct stat *status) {
    if (S_ISLNK(status->st_mode))
        return "it is a symbolic link";
    if (!S_ISDIR(status->st_mode))
        return "it is not a folder";
    if (status->st_uid != geteuid())
        return "it belongs to another user";
    return status->st_mode & (S_IWGRP | S_IWOTH) ? "other users may write to it" : nullptr;
}

int open_private_folder(const char *path, struct error *err) {
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_set(err, "cannot make %s: %s", path, strerror(errno));
    const int fd = open(path, OPEN_FOLDER), cause = errno;
    struct stat status;
    const bool seen = (fd >= 0 ? fstat(fd, &status) : lstat(path, &status)) == 0;
    const char *fault = seen ? fault_of(&status) : nullptr;
    if (fd >= 0 && seen && !fault)
        return fd;
    if (fd >= 0)
        close(fd);
    return error_set(err, "cannot use %s: %s", path, fault ? fault : strerror(cause));
}

int rings_folder_lock(struct rings_folder *folder, struct error *err) {
    enum { TRIES = 100, PAUSE_US = 5000 };
    folder->lock_fd =
        openat(folder->fd, COLLECTOR_LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (folder->lock_fd < 0)
        return error_set(err, "cannot write to %s: %s", folder->path, strerror(errno));
    // Traced programs hold it for a moment, to learn whether anyone listens.
    for (int try = 0; try < TRIES; try++) {
        if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0)
            return 0;
        usleep(PAUSE_US);
    }
    return error_set(err, "another uvtrace is collecting from %s.\n%s", folder->path,
                     "Stop it, or give this one and its programs another $UVTRACE_DIR.");
}

int rings_folder_open_shared(struct rings_folder *folder, struct error *err) {
    *folder = (struct rings_folder){.path = shared_rings_path(), .lock_fd = -1};
    folder->fd = open_private_folder(folder->path, err);
    if (folder->fd < 0)
        return error_set(err, "%s.\nRings need a folder of this user's own; $UVTRACE_DIR names it.",
                         err->text);
    return 0;
}

bool rings_folder_has_collector(const struct rings_folder *folder) {
    const int fd = openat(folder->fd, COLLECTOR_LOCK_NAME, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool held = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return held;
}

bool rings_folder_is_in_place(const struct rings_folder *folder) {
    struct stat ours, named;
    return fstat(folder->fd, &ours) == 0 && lstat(folder->path, &named) == 0 &&
           ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

GPtrArray *rings_folder_list(const struct rings_folder *folder) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct dirent **entries = nullptr;
    const int count = scandirat(folder->fd, ".", &entries, nullptr, nullptr);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

// Removes the folders of recordings that were killed.
static void sweep(const char *parent) {
    g_autoptr(GDir) all = g_dir_open(parent, 0, nullptr);
    for (const char *name; all && (name = g_dir_read_name(all));) {
        if (!g_str_has_prefix(name, TEMPORARY_PREFIX))
            continue;
        struct rings_folder old = {.path = g_build_filename(parent, name, nullptr), .lock_fd = -1};
        struct stat status;
        old.fd = open(old.path, OPEN_FOLDER);
        old.temporary = old.fd >= 0 && fstat(old.fd, &status) == 0 && !fault_of(&status) &&
                        status.st_mtime + ABANDONED_AFTER_S < time(nullptr) &&
                        !rings_folder_has_collector(&old);
        rings_folder_close(&old);
    }
}

static bool has_room_for_rings(const char *path) {
    enum { MIN_BYTES = 1 << 20, MIN_FILES = 8 };
    struct statvfs space; // A tmpfs with no limit reports no total.
    return access(path, W_OK) == 0 && statvfs(path, &space) == 0 &&
           (!space.f_blocks || space.f_bavail * space.f_frsize >= MIN_BYTES) &&
           (!space.f_files || space.f_favail >= MIN_FILES);
}

int rings_folder_open_temporary(struct rings_folder *folder, struct error *err) {
    const char *parent = has_room_for_rings("/dev/shm") ? "/dev/shm" : g_get_tmp_dir();
    sweep(parent);
    *folder =
        (struct rings_folder){.path = g_build_filename(parent, TEMPORARY_PREFIX "XXXXXX", nullptr),
                              .fd = -1,
                              .lock_fd = -1};
    if (!mkdtemp(folder->path))
        return error_set(err, "cannot make a folder for rings in %s: %s", parent, strerror(errno));
    folder->fd = open_private_folder(folder->path, err);
    folder->temporary = folder->fd >= 0;
    return folder->fd < 0 ? -1 : rings_folder_lock(folder, err);
}

void rings_folder_close(struct rings_folder *folder) {
    if (folder->temporary) {
        g_autoptr(GPtrArray) names = rings_folder_list(folder);
        for (guint i = 0; i < names->len; i++)
            unlinkat(folder->fd, names->pdata[i], 0);
        rmdir(folder->path);
    }
    if (folder->lock_fd >= 0)
        close(folder->lock_fd);
    if (folder->fd >= 0)
        close(folder->fd);
    g_clear_pointer(&folder->path, g_free);
}
