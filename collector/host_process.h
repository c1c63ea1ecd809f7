// The process behind a ring, as our /proc shows it.
#pragma once

#include "schemas/ring.h"

#include <sys/types.h>

// Its pid in our namespace, or 0 if it is gone or cannot be seen from here. Pids repeat, so the
// namespace and the start time must match too.
pid_t find_host_process(const struct ring_identity *identity);

bool shares_our_pids(const struct ring_identity *identity);
bool shares_our_clock(const struct ring_identity *identity);

uint64_t host_thread_cpu_us(pid_t pid, pid_t tid); // 0 if unknown.
