// For the few libc functions that the shim stands in front of.
#pragma once

#include <dlfcn.h>

#define INTERPOSED [[gnu::visibility("default")]]

// Sets a function pointer, once, to the definition that ours hides. Do it in a constructor too:
// later, dlsym would wait for a thread that is in dlopen, and clear the program's dlerror().
#define FIND_NEXT(pointer, name)                                                                   \
    do {                                                                                           \
        if (__builtin_expect(!(pointer), 0))                                                       \
            *(void **)&(pointer) = dlsym(RTLD_NEXT, name);                                         \
    } while (0)
