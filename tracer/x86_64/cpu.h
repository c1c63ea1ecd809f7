#pragma once

#include <stddef.h>
#include <stdint.h>

// The kernel's name for the clock source that cpu_counter() reads.
#define CPU_COUNTER_CLOCK_SOURCE "tsc\n"

static inline uint64_t cpu_counter() {
    return __builtin_ia32_rdtsc();
}

// For the program's memory. In a sanitizer build memcpy is the sanitizer's, which would take a copy
// of a stack for an overflow.
static inline void cpu_copy(void *to, const void *from, size_t size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
