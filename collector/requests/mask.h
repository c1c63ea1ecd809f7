// What may be kept of a request's URL.
#pragma once

#include <stddef.h>

// The path alone, with "*" for each segment that is not made of plain words. `cut` says that the
// URL goes on beyond these bytes. Valid UTF-8, for g_free.
char *mask_url(const char *url, size_t size, bool cut);
