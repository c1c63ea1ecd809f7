#pragma once

#include "tracer/libuv/library.h"

// Queues a hook on each call that uv_run makes to its poll function. False if it makes none.
bool poll_hook_calls(struct library *library, const struct module *module,
                     const struct symbol *run);
