// Imports what the shim sent to LTTng. An error is the cause alone: "it holds no CTF trace".
#pragma once

#include "collector/import/import.h"

int import_ctf(const char *folder, const struct import_options *options, struct error *err);

// What `record --lttng` knows beyond the events.
struct ctf_recording {
    uint64_t tag;       // Threads with another one are not the command's.
    int32_t launcher;   // The command's parent.
    uint64_t killed_ns; // When a signal ended the command; or 0.
};

// Returns 1, or 0 if the command ran no loop, in which case nothing is written.
int import_ctf_recording(const char *folder, const struct ctf_recording *recording,
                         const struct import_options *options, struct error *err);
