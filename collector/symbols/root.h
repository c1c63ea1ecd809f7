// Files as a traced process sees them, which in a container is not as we do.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

struct root {
    char path[32];
};

// "/" if the process shares our files, which then outlive it; otherwise "/proc/PID/root".
struct root root_of_process(pid_t pid);

// Opens a regular file for reading, with links resolved inside `root`. Anything else, such as a
// FIFO or a device, is never opened and gives ENOTSUP. Returns a descriptor, or -1 with errno set.
int root_open_file(const char *root, const char *path, struct stat *status);

// Whether two looks at a file found the same one, unchanged.
bool same_file_version(const struct stat *a, const struct stat *b);
