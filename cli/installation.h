// Where the files that came with this uvtrace are, in a build folder or under any prefix.
#pragma once

#include "common/error.h"

#define SHIM_NAME "libuvtrace.so"

// The absolute path of one of our libraries, for g_free; NULL on failure.
char *find_own_library(const char *name, struct error *err);
