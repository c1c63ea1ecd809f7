// Rewriting the host's code. Changes are queued, then made together: all of them or none.
// Use these only inside an extension's `install`, whose caller commits, or under patch_lock().
#pragma once

#include "tracer/module.h"

// Queues a jump from the function to `hook`, and sets *original to code that behaves as the
// function did. False, with nothing queued, if its first instructions cannot be moved.
bool patch_detour(const struct symbol *function, void *hook, void **original);

// The same for a function of up to five arguments, whose hook gets `context` as a sixth.
bool patch_detour_with(const struct symbol *function, void *hook, const void *context,
                       void **original);

// Queues a call of registration_intercept(context, ...) before each run of the function.
bool patch_intercept(const struct symbol *function, const void *context);

// Queues a new target for the direct call at `place`. The hook gets `context` as a sixth argument.
bool patch_call(uint8_t *place, void *hook, const void *context);

// Queues a new value for a pointer in memory that may be read-only, such as a virtual table.
bool patch_pointer(void **slot, void *value);

// False, with nothing changed, if the host's code may not be written.
bool patch_commit();
void patch_abandon();

void patch_lock();
void patch_unlock();
