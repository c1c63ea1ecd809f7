// Where a trace of programs that were there before us begins.
#pragma once

#include "collector/rings_folder.h"
#include "collector/store.h"

// Sets time 0 to the earliest moment that a ring in the folder tells of, or else to now.
void choose_origin(const struct rings_folder *folder, struct store_options *options);
