#include "collector/sources/text_cursor.h"

#include <string.h>

struct text_cursor text_cursor_start(const char *text, size_t size) {
    const size_t bom = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (struct text_cursor){text + bom, text + size};
}

static size_t line_end_size(const struct text_cursor *cursor, const char *at) {
    if (*at == '\n')
        return 1;
    if (*at == '\r')
        return cursor->end - at >= 2 && at[1] == '\n' ? 2 : 1;
    if (*at == '\xe2' && !cursor->native && cursor->end - at >= 3 && at[1] == '\x80' &&
        (at[2] == '\xa8' || at[2] == '\xa9'))
        return 3;
    return 0;
}

// A character's units all count at its first byte.
static uint32_t units_at(char byte) {
    const uint8_t bits = (uint8_t)byte;
    return (uint32_t)((bits & 0xc0) != 0x80) + (bits >= 0xf0);
}

// The first byte that may begin a line's end, or else a place not far ahead.
static const char *skip_text(const char *at, const char *end) {
    enum { REACH_BYTES = 256 }; // Or each line would be followed to the end for a byte it lacks.
    const char *nearest = end - at > REACH_BYTES ? at + REACH_BYTES : end;
    for (const char *byte = "\n\r\xe2"; *byte; byte++) {
        const char *found = memchr(at, *byte, (size_t)(nearest - at));
        nearest = found ? found : nearest;
    }
    return nearest;
}

size_t text_cursor_rest_of_line(const struct text_cursor *cursor) {
    const char *at = cursor->at;
    while (at < cursor->end && !line_end_size(cursor, at))
        at = skip_text(at + 1, cursor->end);
    return (size_t)(at - cursor->at);
}

bool text_cursor_next_line(struct text_cursor *cursor) {
    cursor->at += text_cursor_rest_of_line(cursor);
    if (cursor->at == cursor->end)
        return false;
    cursor->at += line_end_size(cursor, cursor->at);
    cursor->line++;
    cursor->column = 0;
    return true;
}

bool text_cursor_seek(struct text_cursor *cursor, uint32_t line, uint32_t column) {
    while (cursor->line < line && text_cursor_next_line(cursor))
        continue;
    if (cursor->line != line)
        return false;
    while (cursor->at < cursor->end && !line_end_size(cursor, cursor->at) &&
           (cursor->column < column || !units_at(*cursor->at)))
        cursor->column += units_at(*cursor->at++);
    return cursor->column == column && cursor->at < cursor->end;
}

size_t utf16_length(const char *text, size_t size) {
    size_t units = 0;
    for (size_t i = 0; i < size; i++)
        units += units_at(text[i]);
    return units;
}
