// The part of a ring through which a collector samples the thread's stack.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct ring_sampling {
    _Atomic uint64_t stall_threshold_ns; // Written by the collector.
};
