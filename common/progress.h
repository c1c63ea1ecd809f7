// A progress bar on stderr. It appears only on a terminal, and only once the work has proved slow.
#pragma once

#include <stdint.h>

struct progress {
    const char *label;
    uint64_t next_draw_ns; // UINT64_MAX where there is no terminal to draw on.
    uint32_t draws;
    bool visible;
};

// `label` must outlive the bar, and may be changed between stages of the work.
struct progress progress_begin(const char *label);

// Whether it is worth finding out the total. These three accept NULL.
bool progress_can_show(const struct progress *progress);

// Reads the clock, so call it once per block of work. A `total` of 0 means that it is not known.
void progress_update(struct progress *progress, uint64_t done, uint64_t total);

// Erases the bar. Call it before printing anything else; a later update draws the bar again.
void progress_clear(struct progress *progress);
