// SQLite lets its write-ahead log grow for as long as a reader holds a snapshot. Under this VFS
// the log has a hard limit, past which a commit fails as it would on a full disk.
#pragma once

#include <sqlite3.h>
#include <stdint.h>

struct capped_log {
    sqlite3_vfs vfs; // Open a database with its zName.
    sqlite3_vfs *system;
    char name[40];
    int64_t max_bytes;
};

void capped_log_register(struct capped_log *log);
void capped_log_unregister(struct capped_log *log);
