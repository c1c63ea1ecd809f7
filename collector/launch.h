// Runs the user's command with the shim preloaded, and otherwise as a shell would.
#pragma once

#include "common/error.h"

#include <stdint.h>

struct launch_options {
    char *const *command;           // Ends with NULL, as the other lists do.
    const char *const *preloads;    // The shim first. They go before the user's own.
    const char *const *environment; // "NAME=value", added to ours; may be NULL.
    uint32_t features_off;          // A bit for each enum feature.
};

// How a command ended. One that could not be started has exited with 126 or 127.
struct launch_result {
    int wait_status;
    struct error remark; // Why it did not start, or was not traced; empty if all is well.
};

// Runs it to its end with no collector, for a source other than rings. Signals that are sent to
// us meanwhile are passed on.
int launch_and_wait(const struct launch_options *options, struct launch_result *result,
                    struct error *err);
