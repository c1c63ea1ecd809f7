// From an address to functions, files and lines.
#pragma once

#include "collector/symbols/layout.h"

// As native_describe(), with no cache.
const struct native_frame *describe_address(struct symbols *symbols,
                                            const struct code_module *module, uint64_t pc);
