// The collector that stays on: it follows every traced process of its user until it is told to
// stop.
#pragma once

#include "common/error.h"

#include <stdint.h>

struct daemon_options {
    const char *path;
    uint64_t stall_threshold_ns, max_bytes;
    uint32_t features_off;
    const char *metrics_address, *hook_command; // Each may be NULL.
    int alerts_fd, messages_fd;
};

// Returns after SIGTERM, SIGINT or SIGHUP.
int daemon_run(const struct daemon_options *options, struct error *err);
