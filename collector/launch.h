// Runs the user's command with the shim preloaded, and otherwise as a shell would.
#pragma once

#include "common/error.h"

#include <stdint.h>

struct launch_options {
    char *const *command;           // Ends with NULL, as the other lists do.
    const char *const *preloads;    // The shim first. They go after the user's own.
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

// The same in steps. A launch is prepared before any thread starts, and its process then waits
// with the descriptors, limits and signal settings that we had at that moment.
struct launch;
struct launch *launch_prepare(const struct launch_options *options, struct error *err);
void launch_start(struct launch *launch);
// Readable when launch_attend() has something to do.
int launch_descriptor(const struct launch *launch);
// Passes signals on. Returns true once the command has ended.
bool launch_attend(struct launch *launch);
// Ends a process that was never started. Accepts NULL.
void launch_close(struct launch *launch, struct launch_result *result);

// With a standard stream closed, one of our files would get its number and then our messages. The
// stand-ins that this opens close on exec, so a command finds the streams as they were.
void fill_standard_streams();
