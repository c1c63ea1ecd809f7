// The sampler, in a collector, that listens to the rings folder.
#pragma once

#include "schemas/ring_sampling.h"

// Fills `settings`, with zeros if none listens, and lets that one process read ours. False, with
// nothing changed, if it cannot be told. Safe in a signal handler.
bool find_listener(struct sampler_settings *settings);
