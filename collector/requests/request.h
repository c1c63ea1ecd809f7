// The HTTP request that a traced thread is handling.
#pragma once

#include "schemas/ring.h"

#include <sys/types.h>

struct request {
    uint64_t serial; // Tells two requests of one thread apart, even if they read the same.
    char text[REQUEST_URL_BYTES + 32]; // "POST /orders/*"
};

// True only if the thread is known to be running the handler of one request at this moment. Reads
// the process's memory, so call it with each sample of a stall. `pid` is as we see it.
bool request_read(const struct ring_header *ring, pid_t pid, struct request *request);
