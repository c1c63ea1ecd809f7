#include "collector/capped_log.h"

#include <stdio.h>

// Kept after the system's own part of an open log.
struct capped_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *system;
    const struct capped_log *log;
};

static int write_within_cap(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    const struct capped_file *capped = (const struct capped_file *)file->pMethods;
    if (offset + size > capped->log->max_bytes)
        return SQLITE_FULL;
    return capped->system->xWrite(file, bytes, size, offset);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *out_flags) {
    const struct capped_log *log = (const struct capped_log *)vfs;
    const int rc = log->system->xOpen(log->system, name, file, flags, out_flags);
    if (rc == SQLITE_OK && flags & SQLITE_OPEN_WAL) {
        struct capped_file *capped = (void *)((char *)file + log->system->szOsFile);
        *capped = (struct capped_file){*file->pMethods, file->pMethods, log};
        capped->methods.xWrite = write_within_cap;
        file->pMethods = &capped->methods;
    }
    return rc;
}

void capped_log_register(struct capped_log *log) {
    log->system = sqlite3_vfs_find(nullptr);
    log->max_bytes = INT64_MAX;
    snprintf(log->name, sizeof log->name, "capped-%p", (void *)log);
    log->vfs = *log->system;
    log->vfs.zName = log->name;
    log->vfs.szOsFile += (int)sizeof(struct capped_file);
    log->vfs.xOpen = open_file;
    sqlite3_vfs_register(&log->vfs, 0);
}

void capped_log_unregister(struct capped_log *log) {
    sqlite3_vfs_unregister(&log->vfs);
}
