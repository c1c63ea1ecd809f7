// The two tracks that explain a loop's stalls.
#pragma once

#include "viewer/export/chrome_writer.h"

// Each names its track, if it has something to put there.
void write_stall_track(struct chrome_writer *writer, const struct loop *loop, struct track track,
                       const char *name);
// A flame chart of the stack samples.
void write_stack_track(struct chrome_writer *writer, const struct loop *loop, struct track track,
                       const char *name);
