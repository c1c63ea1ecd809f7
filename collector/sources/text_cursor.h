// Moves through UTF-8 text by lines and UTF-16 columns, as JavaScript counts them from 0.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct text_cursor {
    const char *at, *end;
    uint32_t line, column;
    bool native; // In C and its like, U+2028 and U+2029 end no line.
};

struct text_cursor text_cursor_start(const char *text, size_t size); // After a BOM, if any.

// Moves forward only. False if the position is behind the cursor, or not in the text.
bool text_cursor_seek(struct text_cursor *cursor, uint32_t line, uint32_t column);

bool text_cursor_next_line(struct text_cursor *cursor); // False on the last one.

size_t text_cursor_rest_of_line(const struct text_cursor *cursor); // In bytes.

size_t utf16_length(const char *text, size_t size);
