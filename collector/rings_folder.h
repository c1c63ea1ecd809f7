// The folder in which traced threads and one collector meet.
#pragma once

#include "common/error.h"

#include <glib.h>
#include <stdbool.h>

struct rings_folder {
    char *path;
    int fd, lock_fd;
    bool temporary; // Closing it removes it, with all that it holds.
};

// $UVTRACE_DIR, or the user's own. For g_free.
char *shared_rings_path(void);

// Makes the folder if need be, and refuses one that another user could reach into. Returns its
// descriptor.
int open_private_folder(const char *path, struct error *err);

// Each takes the collector's lock. Close the folder whether or not they succeed.
int rings_folder_open_shared(struct rings_folder *folder, struct error *err);
int rings_folder_open_temporary(struct rings_folder *folder, struct error *err);
// Without the lock, for a reader that leaves running programs alone.
int rings_folder_visit(struct rings_folder *folder, struct error *err);
void rings_folder_close(struct rings_folder *folder);

bool rings_folder_has_collector(const struct rings_folder *folder);
// Whether its path still leads to it.
bool rings_folder_is_in_place(const struct rings_folder *folder);
GPtrArray *rings_folder_list(const struct rings_folder *folder); // Of names.
