// Seeded numbers for property tests, and the headers that cmocka needs.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static uint64_t random_state = 20270105;

static inline uint64_t random_bits() {
    uint64_t mixed = random_state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static inline uint32_t random_below(uint32_t limit) {
    return (uint32_t)(random_bits() % limit);
}

// As likely to be small as large.
static inline uint64_t random_magnitude(uint32_t max_bits) {
    return random_bits() >> (63 - random_below(max_bits));
}
