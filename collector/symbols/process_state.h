// What process.c and unwind.c share.
#pragma once

#include "collector/symbols/layout.h"

struct unwinder;

struct native_process {
    struct symbols *symbols;
    pid_t pid;
    int folder; // /proc/PID, which stays this process's even if the pid is used again.
    struct layout layout;
    uint64_t read_ns, read_cost_ns;
    struct code_module *main_module;
    struct unwinder *unwinder; // Made on first use, and dropped when a refresh changes the modules.
};

void unwinder_close(struct unwinder *unwinder); // Accepts NULL.
