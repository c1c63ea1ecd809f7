// Runs a command and records its loops into a new trace. Prints nothing.
#pragma once

#include "collector/launch.h"

struct record_options {
    struct launch_options launch;
    const char *path;
    uint64_t stall_threshold_ns;
    uint64_t max_bytes; // 0 for no cap but the disk.
    bool profile;
};

struct record_result {
    struct launch_result launch;
    bool has_trace; // False if no loop was seen: `path` is then as it was, and the remark says why.
};

int record_command(const struct record_options *options, struct record_result *result,
                   struct error *err);
