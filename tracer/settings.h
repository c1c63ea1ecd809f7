// What the environment asked for when the process began; the program may change it later.
#pragma once

#include <stdint.h>

struct settings {
    uint64_t start_ticks;
    uint32_t features_off; // A bit for each enum feature.
    bool infer_phases;     // Act as if libuv's poll had been inlined.
    char folder[256];      // Empty for the default.
    bool folder_too_long;
};

const struct settings *settings();
