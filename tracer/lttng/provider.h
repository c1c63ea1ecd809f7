// What the shim finds in libuvtrace-lttng.so, the only part of uvtrace that links LTTng-UST.
#pragma once

#include "tracer/thread.h"

#define PROVIDER_NAME "libuvtrace-lttng.so"
#define PROVIDER_SYMBOL "uvtrace_lttng_provider"

struct provider {
    // It reads the shim's ring, so both must come from one build.
    uint64_t ring_magic, ring_header_bytes;
    void (*thread_started)(struct thread *thread);
    event_tap tap;
};
