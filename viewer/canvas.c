#include "viewer/canvas.h"

#include "common/text.h"

#include <glib.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { RED = 1, GREEN, YELLOW, BLUE, MAGENTA, CYAN, DEFAULT = -1 };
enum { PIPE_COLUMNS = 100, MAX_COLUMNS = 1000 };

struct ink_style ink_style(enum ink ink) {
    static const struct ink_style styles[INK_COUNT] = {
        [INK_PLAIN] = {DEFAULT},
        [INK_DIM] = {DEFAULT, .dim = true},
        [INK_STRONG] = {DEFAULT, .bold = true},
        [INK_HEADING] = {DEFAULT, .bold = true, .dim = true},
        [INK_GOOD] = {GREEN, .bold = true},
        [INK_WARNING] = {YELLOW},
        [INK_BAD] = {RED, .bold = true},
        [INK_LOCATION] = {CYAN},
        [INK_PHASE + PHASE_TIMERS] = {YELLOW},
        [INK_PHASE + PHASE_PENDING] = {CYAN},
        [INK_PHASE + PHASE_IDLE] = {CYAN, .dim = true},
        [INK_PHASE + PHASE_PREPARE] = {BLUE, .dim = true},
        [INK_PHASE + PHASE_POLL] = {BLUE, .bold = true},
        [INK_PHASE + PHASE_CHECK] = {GREEN},
        [INK_PHASE + PHASE_CLOSING] = {MAGENTA},
        [INK_PHASE + PHASE_OUTSIDE] = {DEFAULT},
        [INK_PHASE + PHASE_STARTUP] = {DEFAULT, .dim = true},
        [INK_PHASE + PHASE_TASK] = {YELLOW},
        [INK_PHASE + PHASE_ANIMATION] = {CYAN},
        [INK_PHASE + PHASE_STYLE] = {BLUE, .bold = true},
        [INK_PHASE + PHASE_LAYOUT] = {MAGENTA},
        [INK_PHASE + PHASE_PAINT] = {GREEN},
    };
    return styles[ink < INK_COUNT ? ink : INK_PLAIN];
}

struct canvas *canvas_open(int width, int height, bool ascii) {
    struct canvas *canvas = g_new(struct canvas, 1);
    *canvas = (struct canvas){MAX(width, 0), MAX(height, 0), ascii, nullptr};
    canvas->cells = g_new(struct cell, (size_t)canvas->width * (size_t)canvas->height);
    canvas_clear(canvas);
    return canvas;
}

void canvas_close(struct canvas *canvas) {
    if (canvas)
        g_free(canvas->cells);
    g_free(canvas);
}

void canvas_clear(struct canvas *canvas) {
    for (int i = 0; i < canvas->width * canvas->height; i++)
        canvas->cells[i] = (struct cell){" "};
}

static char ascii_stand_in(gunichar c) {
    static const struct {
        const char *glyphs;
        char ascii;
    } stand_ins[] = {
        {"─–—·▂▃", '-'}, {"│▏▕▎▍", '|'}, {"┌┐┘├┤┬┴┼", '+'}, {"└", '`'},   {"┃█▉▊▋▌▇", '#'},
        {"▓", '%'},      {"╌┄", '.'},    {"━▒▄▅▆", '='},    {"░", ':'},   {"▁", '_'},
        {"▸▶→›", '>'},   {"◂◀←‹", '<'},  {"▾▼↓", 'v'},      {"▴▲↑", '^'}, {"…", '~'},
        {"×", 'x'},      {"•●", '*'},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(stand_ins); i++) {
        if (g_utf8_strchr(stand_ins[i].glyphs, -1, c))
            return stand_ins[i].ascii;
    }
    return 0;
}

char *canvas_spell(const char *text, bool ascii) {
    char *escaped = text_escape(text, false);
    if (!ascii || g_str_is_ascii(escaped))
        return escaped;
    g_autoptr(GString) plain = g_string_new(nullptr);
    for (const char *at = escaped; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        const gunichar stand_in = c < 0x80 ? c : (gunichar)ascii_stand_in(c);
        g_string_append_unichar(plain, stand_in ? stand_in : c);
    }
    g_free(escaped);
    return text_escape(plain->str, true);
}

int canvas_measure(const char *text, bool ascii) {
    g_autofree char *spelled = canvas_spell(text, ascii);
    return text_columns(spelled);
}

static bool holds(const struct canvas *canvas, int x, int y) {
    return x >= 0 && x < canvas->width && y >= 0 && y < canvas->height;
}

// Half of a wide glyph cannot stay when its other half is overwritten.
static struct cell *claim_cell(struct canvas *canvas, int x, int y, enum ink ink) {
    struct cell *cell = &canvas->cells[y * canvas->width + x];
    if (!cell->glyph[0] && x > 0)
        strcpy(cell[-1].glyph, " ");
    if (x + 1 < canvas->width && !cell[1].glyph[0])
        strcpy(cell[1].glyph, " ");
    *cell = (struct cell){" ", (uint8_t)ink, cell->selected};
    return cell;
}

// Takes safe text that fits `columns`, or the part of it that does.
static int put_spelled(struct canvas *canvas, int x, int y, int columns, enum ink ink,
                       const char *text) {
    struct cell *latest = nullptr;
    int used = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        char glyph[8] = {};
        memcpy(glyph, at, (size_t)(g_utf8_next_char(at) - at));
        const int width = text_columns(glyph);
        if (width == 0 && latest && strlen(latest->glyph) + strlen(glyph) < sizeof latest->glyph)
            g_strlcat(latest->glyph, glyph, sizeof latest->glyph);
        if (used + width > columns)
            break;
        if (width > 0 && holds(canvas, x + used, y) && holds(canvas, x + used + width - 1, y)) {
            latest = claim_cell(canvas, x + used, y, ink);
            if (width == 2)
                claim_cell(canvas, x + used + 1, y, ink)->glyph[0] = '\0';
            g_strlcpy(latest->glyph, glyph, sizeof latest->glyph);
        }
        used += width;
    }
    return used;
}

int canvas_text(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *text) {
    columns = MIN(columns, canvas->width - x);
    if (columns <= 0)
        return 0;
    g_autofree char *spelled = canvas_spell(text, canvas->ascii);
    if (text_columns(spelled) <= columns)
        return put_spelled(canvas, x, y, columns, ink, spelled);
    const int used = put_spelled(canvas, x, y, columns - 1, ink, spelled);
    return used + put_spelled(canvas, x + used, y, 1, ink, canvas->ascii ? "~" : "…");
}

int canvas_printf(struct canvas *canvas, int x, int y, int columns, enum ink ink,
                  const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return canvas_text(canvas, x, y, columns, ink, text);
}

int canvas_right(struct canvas *canvas, int x, int y, int columns, enum ink ink, const char *text) {
    const int width = canvas_measure(text, canvas->ascii);
    const int padding = MAX(columns - width, 0);
    return padding + canvas_text(canvas, x + padding, y, columns - padding, ink, text);
}

void canvas_fill(struct canvas *canvas, int x, int y, int columns, enum ink ink,
                 const char *glyph) {
    g_autofree char *spelled = canvas_spell(glyph, canvas->ascii);
    for (int i = 0; i < columns && x + i < canvas->width; i++)
        put_spelled(canvas, x + i, y, 1, ink, spelled);
}

void canvas_select(struct canvas *canvas, int x, int y, int columns) {
    for (int i = 0; i < columns && x + i < canvas->width; i++) {
        if (holds(canvas, x + i, y))
            canvas->cells[y * canvas->width + x + i].selected = true;
    }
}

static void print_style(const struct cell *cell, FILE *out) {
    const struct ink_style style = ink_style((enum ink)cell->ink);
    fprintf(out, "\033[0%s%s%s", style.bold ? ";1" : "", style.dim ? ";2" : "",
            cell->selected ? ";7" : "");
    if (style.colour != DEFAULT)
        fprintf(out, ";3%d", style.colour);
    fputc('m', out);
}

void canvas_print(const struct canvas *canvas, FILE *out, bool colour) {
    const struct cell plain = {" "};
    for (int y = 0; y < canvas->height; y++) {
        const struct cell *row = &canvas->cells[y * canvas->width], *styled = &plain;
        int length = canvas->width;
        while (length > 0 && strcmp(row[length - 1].glyph, " ") == 0)
            length--;
        for (const struct cell *cell = row; cell < row + length; cell++) {
            if (colour && (cell->ink != styled->ink || cell->selected != styled->selected))
                print_style(styled = cell, out);
            fputs(cell->glyph, out);
        }
        if (styled->ink != INK_PLAIN || styled->selected)
            print_style(&plain, out);
        fputc('\n', out);
    }
}

struct terminal terminal_of(FILE *stream) {
    const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    const char *chosen = getenv("COLUMNS");
    struct winsize size = {};
    const bool is_terminal = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0;
    guint64 columns = size.ws_col ? size.ws_col : PIPE_COLUMNS;
    if (chosen)
        g_ascii_string_to_unsigned(chosen, 10, 1, MAX_COLUMNS, &columns, nullptr);
    return (struct terminal){
        .columns = (int)MIN(columns, MAX_COLUMNS),
        .colour = is_terminal && g_strcmp0(term, "dumb") != 0 && !(no_colour && *no_colour),
        .has_edge = is_terminal || chosen,
        .ascii = strcmp(nl_langinfo(CODESET), "UTF-8") != 0,
    };
}
