// GCC's AddressSanitizer ends a program in which any other library is loaded before it, for fear
// that the library replaces malloc. The shim does not, and passes on each call that it takes.
#include "tracer/interpose.h"

#include <stddef.h>

const char *asan_default_options() __asm__("__asan_default_options");

// This runs before the sanitizer's own string functions work.
INTERPOSED const char *asan_default_options() {
    static volatile char options[1024] = "verify_asan_link_order=0:";
    static const char *(*hidden)();
    FIND_NEXT(hidden, "__asan_default_options");
    size_t length = 0;
    while (options[length++] != ':')
        continue;
    for (const char *more = hidden ? hidden() : ""; *more && length < sizeof options - 1;)
        options[length++] = *more++;
    return (const char *)options;
}
