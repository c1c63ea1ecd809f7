// Which loop a user means who names none. The first is often only npm's.
#pragma once

#include "viewer/trace.h"

// The loop with the longest stall at that time and in that iteration, either of which may be -1 for
// any; failing that, the one that was busiest after start-up. 0 if there is no loop.
int64_t likeliest_loop(struct trace *trace, int64_t at_ns, int64_t iteration);
