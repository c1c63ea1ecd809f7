// The part of a ring that tells which HTTP request the thread is handling.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct ring_request {
    // The bytes being parsed, in the host's memory; 0 outside the parser.
    _Atomic uint64_t address, length;
};
