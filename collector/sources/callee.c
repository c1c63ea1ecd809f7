#include "collector/sources/callee.h"

#include <glib.h>

static bool is_in_name(char byte) {
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$';
}

// V8 places `a.name()` and `name()` at the name, and the `(0, a.name)()` of compilers at the
// arguments.
char *callee_at(const char *text, const struct text_cursor *cursor) {
    const char *start = cursor->at, *end = start;
    if (start > text && start[0] == '(' && start[-1] == ')') {
        for (start = --end; start > text && is_in_name(start[-1]);)
            start--;
    } else {
        while (end < cursor->end && is_in_name(*end))
            end++;
    }
    return end > start ? g_strndup(start, (size_t)(end - start)) : nullptr;
}
