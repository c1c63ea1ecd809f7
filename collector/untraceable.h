// Why a command that ran showed no loop.
#pragma once

#include "common/error.h"

// Why nothing can be preloaded into the program at `path`, as the rest of a sentence; or NULL.
const char *preload_obstacle(const char *path);

// `shim_reason` is what the shim itself said, or NULL.
void explain_no_loop(const char *program, const char *shim_reason, struct error *remark);
