#pragma once

#include <stdint.h>

// The kernel's name for the clock source that cpu_counter() reads.
#define CPU_COUNTER_CLOCK_SOURCE "tsc\n"

static inline uint64_t cpu_counter(void) {
    return __builtin_ia32_rdtsc();
}
