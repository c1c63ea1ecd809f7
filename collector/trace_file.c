#include "collector/trace_file.h"

#include "schemas/trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct sqlite_header {
    char magic[16];
    uint8_t others[52];
    uint32_t application_id; // Big-endian.
};

static int cannot_write(const char *path, struct error *err) {
    return error_set(err, "cannot write %s: %s", path, strerror(errno));
}

static bool is_trace(int fd) {
    struct sqlite_header header;
    return pread(fd, &header, sizeof header, 0) == (ssize_t)sizeof header &&
           memcmp(header.magic, "SQLite format 3", sizeof header.magic) == 0 &&
           GUINT32_FROM_BE(header.application_id) == TRACE_APPLICATION_ID;
}

static bool is_empty(int fd) {
    return lseek(fd, 0, SEEK_END) == 0;
}

// The lock is on the first byte, which SQLite's own locks leave alone.
static int check_and_lock(int fd, const char *path, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || (status.st_size && !is_trace(fd)))
        return error_set(err, "%s is not a trace, so it stays as it is.\n%s", path,
                         "Move it away, or choose another name with -o.");
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    if (fcntl(fd, F_OFD_SETLK, &lock) < 0 && (errno == EAGAIN || errno == EACCES))
        return error_set(err, "another uvtrace is writing %s.\nChoose another name with -o.", path);
    return 0;
}

// Takes a name that must be free, or hold a trace or an empty file. `*fd` is -1 if it is free.
static int claim(const char *path, int flags, int *fd, struct error *err) {
    *fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags, 0600);
    if (*fd < 0)
        return errno == ENOENT && !(flags & O_CREAT) ? 0 : cannot_write(path, err);
    if (check_and_lock(*fd, path, err) == 0)
        return 0;
    close(*fd);
    *fd = -1;
    return -1;
}

static int check_backup_name(const char *path, struct error *err) {
    g_autofree char *backup = g_strconcat(path, ".old", nullptr);
    int fd = -1;
    const int rc = claim(backup, 0, &fd, err);
    if (fd >= 0)
        close(fd);
    return rc;
}

static int make_draft(struct trace_file *file, struct error *err) {
    g_autofree char *folder = g_path_get_dirname(file->path);
    if (access(folder, W_OK) < 0)
        return cannot_write(file->path, err);
    g_autofree char *draft = g_strconcat(file->path, ".draft", nullptr);
    int stale_fd = -1;
    if (claim(draft, O_NOFOLLOW, &stale_fd, err) < 0)
        return -1;
    if (stale_fd >= 0) { // Its writer was killed.
        unlink(draft);
        close(stale_fd);
    }
    if (claim(draft, O_CREAT | O_EXCL, &file->fd, err) < 0)
        return -1;
    file->draft = g_steal_pointer(&draft);
    return 0;
}

int trace_file_open(struct trace_file *file, const char *path, bool continues, struct error *err) {
    *file = (struct trace_file){.fd = -1, .replaced_fd = -1};
    g_autofree char *target =
        g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, nullptr) : nullptr;
    file->path = g_strdup(target ? target : path);
    if (claim(file->path, 0, &file->replaced_fd, err) < 0)
        return -1;
    const bool replaces_trace = file->replaced_fd >= 0 && !is_empty(file->replaced_fd);
    if (replaces_trace && continues) {
        file->fd = file->replaced_fd;
        file->replaced_fd = -1;
        return 0;
    }
    if (replaces_trace && check_backup_name(file->path, err) < 0)
        return -1;
    return make_draft(file, err);
}

// A trace whose writer was killed still has a log, which must go wherever it goes.
static int move_with_log(const char *from, const char *to) {
    if (rename(from, to) < 0)
        return -1;
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *old_name = g_strconcat(from, suffixes[i], nullptr);
        g_autofree char *new_name = g_strconcat(to, suffixes[i], nullptr);
        if (rename(old_name, new_name) < 0)
            unlink(new_name);
    }
    return 0;
}

int trace_file_publish(struct trace_file *file, struct error *err) {
    // The command may have put something there since the name was first checked.
    if (file->replaced_fd >= 0)
        close(file->replaced_fd);
    if (claim(file->path, 0, &file->replaced_fd, err) < 0)
        return -1;
    if (file->replaced_fd >= 0 && !is_empty(file->replaced_fd)) {
        g_autofree char *backup = g_strconcat(file->path, ".old", nullptr);
        if (check_backup_name(file->path, err) < 0)
            return -1;
        if (move_with_log(file->path, backup) < 0)
            return cannot_write(backup, err);
    }
    if (move_with_log(file->draft, file->path) < 0)
        return cannot_write(file->path, err);
    g_clear_pointer(&file->draft, g_free);
    return 0;
}

void trace_file_close(struct trace_file *file) {
    if (file->draft)
        unlink(file->draft);
    if (file->fd >= 0)
        close(file->fd);
    if (file->replaced_fd >= 0)
        close(file->replaced_fd);
    g_free(file->draft);
    g_free(file->path);
}
