// The folder in which traced threads and one collector meet.
#pragma once

#include "common/error.h"

#include <glib.h>

struct rings_folder {
    char *path;
    int fd, lock_fd;
    bool temporary; // Closing it removes it, with all that it holds.
};

// Makes the folder if need be, and refuses one that another user could reach into. Returns its
// descriptor.
int open_private_folder(const char *path, struct error *err);

// Close the folder whether or not these succeed. The shared one is $UVTRACE_DIR, or else the
// user's own; a temporary one comes locked.
int rings_folder_open_shared(struct rings_folder *folder, struct error *err);
int rings_folder_open_temporary(struct rings_folder *folder, struct error *err);
// Becomes the folder's one collector.
int rings_folder_lock(struct rings_folder *folder, struct error *err);
void rings_folder_close(struct rings_folder *folder);

bool rings_folder_has_collector(const struct rings_folder *folder);
// Whether its path still leads to it.
bool rings_folder_is_in_place(const struct rings_folder *folder);
GPtrArray *rings_folder_list(const struct rings_folder *folder); // Of names.
