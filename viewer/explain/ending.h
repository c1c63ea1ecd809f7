// Why a loop ended, or what was keeping it alive when it was cut short.
#pragma once

#include "viewer/explain/story.h"

// Adds the last step to the story's root.
void add_ending(struct story *story, const struct explain_options *options);
