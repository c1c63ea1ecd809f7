// The flight recorder: a trace of the last moments that the rings in the shared folder hold.
#pragma once

#include "common/error.h"

#include <stdint.h>

// Changes no ring, so it may run beside a collector, and more than once.
int recover_trace(const char *path, uint64_t stall_threshold_ns, struct error *err);
