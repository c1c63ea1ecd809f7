// The functions that a Chrome trace names, each kept once and known by its index.
#pragma once

#include <stdint.h>

struct page_function {
    const char *name, *url; // "" if the trace has none.
    int32_t line;           // From 1; 0 if unknown.
};

enum { NO_FUNCTION = 0 }; // Has no name and no URL.

struct page_functions;
struct page_functions *page_functions_open();
void page_functions_close(struct page_functions *functions); // Accepts NULL.

// Either string may be NULL. The URL is stored as page_url() gives it.
uint32_t page_function_index(struct page_functions *functions, const char *name, const char *url,
                             int32_t line);
const struct page_function *page_function_at(const struct page_functions *functions,
                                             uint32_t index);

// A copy, for g_free, without the parts that may hold secrets: password, query, fragment, data.
char *page_url(const char *url);
