// CLOCK_MONOTONIC in ticks. For a millisecond or so after each real reading the processor's counter
// stands in, at half the cost; so a counter that jumps, as after a suspend, cannot mislead for
// long.
#pragma once

#include "tracer/x86_64/cpu.h"

struct clock {
    uint64_t anchor_counter, anchor_ticks;
    uint64_t horizon;         // Counts past the anchor that may be converted; 0 until calibrated.
    uint64_t ticks_per_count; // With 32 fractional bits.
    uint64_t base_counter, base_ns; // Where the rate's present measurement began.
};

void clock_install();
uint64_t clock_read_ticks();
uint64_t clock_thread_cpu_us();

uint64_t clock_anchor(struct clock *clock);

// May step back by a tick or two at a new anchor.
static inline uint64_t clock_ticks(struct clock *clock) {
    const uint64_t counts = clock->horizon ? cpu_counter() - clock->anchor_counter : 0;
    if (__builtin_expect(counts >= clock->horizon, 0))
        return clock_anchor(clock);
    return clock->anchor_ticks + (counts * clock->ticks_per_count >> 32);
}
