// Reads the CTF traces under a folder through Babeltrace 2, merged in order of time. Traces that
// have none of our tracepoints, such as the kernel's, are left out.
#pragma once

#include "common/error.h"
#include "common/progress.h"

#include <babeltrace2/babeltrace.h>

typedef int (*ctf_handler)(void *context, const bt_message *message, struct error *err);

// Returns how many traces there are, ours or not, or -1.
int read_ctf(const char *folder, ctf_handler handler, void *context, struct progress *progress,
             struct error *err);
