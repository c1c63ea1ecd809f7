// An iteration's busy time as a bar: a letter starts each phase, and the fill says what ran.
#pragma once

#include "viewer/canvas.h"
#include "viewer/trace.h"

enum fill { FILL_CALLBACK, FILL_NEXTTICK, FILL_MICROTASK, FILL_GC, FILL_COUNT };
enum { BAR_MAX_RUNS = 24, BAR_SLOTS = 256, BAR_MAX_CHUNKS = 8 };

struct bar {
    uint64_t busy_ns;
    uint32_t run_count;
    struct bar_run {
        enum phase phase;
        uint64_t busy_ns;
    } runs[BAR_MAX_RUNS];     // In the order that they ran.
    uint8_t slots[BAR_SLOTS]; // The main fill of each equal part of the busy time.
};

// From sums alone, at no cost; the order of fills is then not known.
void bar_from_sums(struct bar *bar, const struct iteration *iteration, enum phase_order order);
// From detail, or from sums where that is gone or runs to more than BAR_MAX_CHUNKS.
void bar_from_detail(struct bar *bar, struct trace *trace, const struct loop *loop,
                     const struct iteration *iteration);

// What has been drawn, a bit for each phase and fill.
struct legend {
    uint32_t phases, fills;
};

// `full_ns` would take all the columns. Adds to `legend` unless NULL; returns the columns drawn.
int bar_draw(struct canvas *canvas, int x, int y, int columns, const struct bar *bar,
             uint64_t full_ns, struct legend *legend);
char *legend_text(struct legend legend); // "T timers  P poll  █ callback", for g_free.

const char *phase_letter(enum phase phase);
const char *fill_glyph(enum fill fill);
enum fill fill_of_queue(enum queue queue);

// A plain bar of part / whole, to an eighth of a column. Returns the columns drawn.
int meter_draw(struct canvas *canvas, int x, int y, int columns, enum ink ink, uint64_t part,
               uint64_t whole);
