// A grid of cells, each a glyph and the role that picks its colour. Drawing clips at the edges.
#pragma once

#include "schemas/vocabulary.h"

#include <stdint.h>
#include <stdio.h>

enum ink {
    INK_PLAIN,
    INK_DIM,
    INK_STRONG,
    INK_HEADING,
    INK_GOOD,
    INK_WARNING,
    INK_BAD,
    INK_LOCATION,
    INK_PHASE, // The first of one for each phase.
    INK_COUNT = INK_PHASE + PHASE_COUNT
};

static inline enum ink phase_ink(enum phase phase) {
    return (enum ink)(INK_PHASE + (phase < PHASE_COUNT ? phase : PHASE_OUTSIDE));
}

struct ink_style {
    int colour; // One of the terminal's eight, or -1 for its default.
    bool bold, dim;
};
struct ink_style ink_style(enum ink ink);

struct cell {
    char glyph[14]; // UTF-8, with any combining marks; empty in the right half of a wide one.
    uint8_t ink;
    bool selected;
};

struct canvas {
    int width, height;
    bool ascii;
    struct cell *cells; // Row by row.
};

struct canvas *canvas_open(int width, int height, bool ascii);
void canvas_close(struct canvas *canvas); // Accepts NULL.
void canvas_clear(struct canvas *canvas);

// These write at most `columns`, end what is cut with an ellipsis, and return the columns written.
// Controls and broken UTF-8 are always spelled out. On an ASCII canvas, our own lines, blocks and
// arrows (─ │ └ █ ▒ ▁ ▸ · … ↑) become one ASCII character each, and the rest is spelled out.
int canvas_text(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *text);
[[gnu::format(printf, 6, 7)]] int canvas_printf(struct canvas *canvas, int x, int y, int columns,
                                                enum ink ink, const char *format, ...);
// Right-aligned in the `columns` from x.
int canvas_right(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *text);
void canvas_fill(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *glyph);
void canvas_select(struct canvas *canvas, int x, int y, int columns);

char *canvas_spell(const char *text, bool ascii); // The text as it would be drawn; for g_free.
int canvas_measure(const char *text, bool ascii); // The columns that it would take.

// Each row as a line, without trailing spaces.
void canvas_print(const struct canvas *canvas, FILE *out, bool colour);

// What a stream can show, by the locale, $TERM, $NO_COLOR and $COLUMNS.
struct terminal {
    int columns;
    bool colour, ascii;
    bool has_edge; // False for a pipe or a file, where `columns` is only a habit.
};
struct terminal terminal_of(FILE *stream);
