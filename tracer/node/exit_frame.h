// The word in which an isolate keeps the frame that left JavaScript for C++.
#pragma once

#include "tracer/node/v8_api.h"

// NULL if it cannot be found. In C++ the word is 0 unless JavaScript is further up the stack.
const uintptr_t *find_exit_fp(v8_isolate *isolate, v8_local context);
