// The full-screen viewer, behind `uvtrace view` and `uvtrace top`.
#pragma once

#include "common/error.h"

#include <stdint.h>

constexpr uint64_t TUI_UNSET = UINT64_MAX;

// Without a time or an iteration it opens on the worst stall, of the loop if one is given.
struct tui_options {
    bool top;
    uint64_t loop, at_ns, iteration; // Each may be TUI_UNSET.
};

int tui_run(const char *path, const struct tui_options *options, struct error *err);
