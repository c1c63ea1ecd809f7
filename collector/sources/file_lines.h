// Single lines of source files. A bundle takes megabytes and is asked about at each stall, so where
// its lines start is found once.
#pragma once

#include "collector/sources/text_cursor.h"

struct file_lines;

struct file_lines *file_lines_open();
void file_lines_close(struct file_lines *lines);

struct line_place {
    const char *root, *path; // As for root_open_file().
    uint32_t line;           // From 0.
    bool native;             // As in struct text_cursor.
};

// At most `max_bytes` of a line and its end, with a NUL after them, for g_free; NULL if there is no
// such line. `cursor` is put at their start.
char *file_lines_read(struct file_lines *lines, const struct line_place *place, size_t max_bytes,
                      struct text_cursor *cursor);
