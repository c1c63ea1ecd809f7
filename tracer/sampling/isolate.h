// Finds what a reader of JavaScript stacks must know about an isolate.
#pragma once

#include "schemas/ring_sampling.h"
#include "tracer/node/v8_api.h"

// Call it while no JavaScript runs. `exit_fp_at` stays 0 if that word cannot be found.
struct ring_isolate describe_isolate(v8_isolate *isolate, const uintptr_t *exit_fp);
