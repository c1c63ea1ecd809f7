#include "common/text.h"

#include <glib.h>

static bool is_hidden(gunichar c) {
    const GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_escape(const char *text, bool ascii) {
    GString *out = g_string_new(nullptr);
    for (const char *at = text ? text : ""; *at;) {
        const gunichar c = g_utf8_get_char_validated(at, -1);
        const bool broken = c > 0x10ffff;
        if (broken || (c < 0x80 && is_hidden(c)))
            g_string_append_printf(out, "\\x%02x", (unsigned char)*at);
        else if (is_hidden(c) || (ascii && c >= 0x80))
            g_string_append_printf(out, "\\u{%x}", c);
        else
            g_string_append_unichar(out, c);
        at = broken ? at + 1 : g_utf8_next_char(at);
    }
    return g_string_free(out, FALSE);
}

int text_columns(const char *text) {
    int columns = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        columns += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return columns;
}
