// The functions through which a program hands libuv a callback. Each is intercepted, and libuv
// gets a thunk instead.
#pragma once

#include "tracer/libuv/library.h"

enum { REGISTRATION_COUNT = 63 };

// Sets the names of REGISTRATION_COUNT symbols.
void registrations_name(struct symbol *symbols);
const struct symbol *registration_named(const struct symbol *symbols, const char *name);

// Queues the patches. False if a function that exists cannot be intercepted.
bool registrations_hook(struct library *library, const struct symbol *symbols,
                        const struct symbol *spawn);
