// Lends the collector's readers of source maps and DWARF to the viewer, which may not include them.
#pragma once

#include "viewer/explain/explain.h"

struct place_finder place_finder_open();
void place_finder_close(struct place_finder *finder);
