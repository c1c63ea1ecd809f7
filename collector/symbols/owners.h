// Whose code is whose: the user's, or that of the runtime beneath it.
#pragma once

#include "collector/symbols/layout.h"

// As far as the module alone tells.
enum native_owner owner_by_name(const struct code_module *module);

// Sets the owner of every module. Returns the one that holds V8, or else the program, or NULL.
struct code_module *assign_owners(const struct layout *layout);

// A user's module also holds code from standard headers, and maybe a static libuv.
enum native_owner owner_of_frame(const struct code_module *module, const char *function,
                                 const char *source_file);
