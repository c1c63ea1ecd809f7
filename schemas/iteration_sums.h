// An iteration's busy time by phase and by queue, as the column slow_iterations.sums holds it.
#pragma once

#include "schemas/fold.h"

enum { ITERATION_SUMS_MAX_BYTES = (PHASE_COUNT + QUEUE_COUNT) * 9 };

// Returns the size.
size_t iteration_sums_encode(const struct iteration *iteration,
                             uint8_t bytes[ITERATION_SUMS_MAX_BYTES]);
// Sets phase_ns and queue_ns only. False if the bytes are not sums.
bool iteration_sums_decode(struct iteration *iteration, const void *bytes, size_t size);
