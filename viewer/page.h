// Text for a stream, written a line at a time: columns, wrapped prose, colour where it can show.
#pragma once

#include "viewer/canvas.h"

#include <glib.h>

enum { PAGE_MAX_WIDTH = 120 };

struct page {
    FILE *out; // In memory, so that a failure halfway prints nothing.
    FILE *screen;
    char *text;
    size_t size;
    struct terminal terminal;
    int width, x;
    struct canvas *line;
    bool wants_gap, has_lines;
};

void page_open(struct page *page, FILE *screen);
void page_close(struct page *page, bool show);

// These add to the line, and cut what does not fit.
void page_put(struct page *page, enum ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);
void page_left(struct page *page, int columns, enum ink ink, const char *text);
void page_right(struct page *page, int columns, enum ink ink, const char *text);
void page_tab(struct page *page, int x);

// These go on at `indent` on further lines. Prose breaks at spaces; a phrase only if it must.
void page_prose(struct page *page, int indent, enum ink ink, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void page_phrase(struct page *page, int indent, const char *separator, enum ink ink,
                 const char *format, ...) G_GNUC_PRINTF(5, 6);

void page_end_line(struct page *page); // If one has begun.
void page_gap(struct page *page);      // An empty line, if more follows.

// In a pipe it is one line however long, for `head -1`.
void page_verdict(struct page *page, enum ink ink, const char *word, const char *sentence);
// Ends the line with a command on a trace, neither cut nor wrapped, so that it can be pasted.
void page_command(struct page *page, const char *verb, const char *path, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
