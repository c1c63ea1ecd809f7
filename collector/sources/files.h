// The files that scripts and source maps refer to. `root` is as for root_open_file().
#pragma once

#include "common/error.h"

#include <stddef.h>

// The whole of a regular file, with a NUL after it, for g_free. `err` gets only the reason.
char *read_source_file(const char *root, const char *path, size_t *size, struct error *err);

// What a URL or a relative path means, seen from the file `base`: an absolute path if it is a local
// file, and otherwise the reference as it is. For g_free.
char *resolve_reference(const char *root, const char *base, const char *reference);
