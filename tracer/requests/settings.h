// llhttp calls Node through a table of functions, its settings. Each parser is given a copy with
// hooks in it, which costs a request half the jumps that detours would.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PARSER_BEGIN, PARSER_URL, PARSER_HEADERS, PARSER_BODY, PARSER_COMPLETE, PARSER_HOOK_COUNT };

// Only the URL's and the body's have text.
typedef int (*parser_callback)(const uint8_t *parser, const char *text, size_t size);

// For an extension's `install`. Keeps both pointers, and fills `originals` before any hook runs.
bool parser_settings_hook(const parser_callback hooks[PARSER_HOOK_COUNT],
                          parser_callback originals[PARSER_HOOK_COUNT]);
