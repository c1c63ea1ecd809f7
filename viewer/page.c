#include "viewer/page.h"

#include "common/text.h"

#include <string.h>

enum { MIN_WIDTH = 60, MAX_PROSE_BYTES = 2000, MAX_OVERFLOW = 5000 };

#define FORMATTED(text, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *text = g_strdup_vprintf(format, arguments);                                   \
    va_end(arguments)

void page_open(struct page *page, FILE *screen) {
    *page = (struct page){.screen = screen, .terminal = terminal_of(screen)};
    page->out = open_memstream(&page->text, &page->size);
    if (!page->out)
        g_error("out of memory");
    page->width = CLAMP(page->terminal.columns, MIN_WIDTH, PAGE_MAX_WIDTH);
    page->line = canvas_open(page->width, 1, page->terminal.ascii);
}

void page_close(struct page *page, bool show) {
    page_end_line(page);
    fclose(page->out);
    if (show)
        fwrite(page->text, 1, page->size, page->screen);
    free(page->text);
    canvas_close(page->line);
}

static void print_line(struct page *page, const struct canvas *line) {
    if (page->wants_gap && page->has_lines)
        fputc('\n', page->out);
    canvas_print(line, page->out, page->terminal.colour);
    canvas_clear(page->line);
    page->x = 0;
    page->wants_gap = false;
    page->has_lines = true;
}

void page_end_line(struct page *page) {
    if (page->x)
        print_line(page, page->line);
}

void page_gap(struct page *page) {
    page_end_line(page);
    page->wants_gap = true;
}

void page_put(struct page *page, enum ink ink, const char *format, ...) {
    FORMATTED(text, format);
    page->x += canvas_text(page->line, page->x, 0, page->width, ink, text);
}

void page_left(struct page *page, int columns, enum ink ink, const char *text) {
    canvas_text(page->line, page->x, 0, columns, ink, text);
    page->x += columns;
}

// A figure that is too wide pushes the rest of its line along: cut, it would mislead.
void page_right(struct page *page, int columns, enum ink ink, const char *text) {
    const int needed = canvas_measure(text, page->terminal.ascii) + (page->x > 0);
    page->x += canvas_right(page->line, page->x, 0, MAX(columns, needed), ink, text);
}

void page_tab(struct page *page, int x) {
    page->x = MAX(page->x, x);
}

static void make_room(struct page *page, int indent, int columns) {
    if (page->x > indent && page->x + columns > page->width)
        page_end_line(page);
    page_tab(page, indent);
}

// A word longer than a line, such as a path, runs on to the next. It breaks after a folder if it
// can, since half of a line number reads as a whole one.
static void put_word(struct page *page, int indent, enum ink ink, const char *word) {
    make_room(page, indent, text_columns(word));
    while (*word) {
        const char *end = word;
        for (int room = page->width - page->x; *end; end = g_utf8_next_char(end)) {
            const gunichar c = g_utf8_get_char(end);
            room -= g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
            if (room < 0)
                break;
        }
        const char *slash = *end ? memrchr(word, '/', (size_t)(end - word)) : nullptr;
        if (slash && slash > word)
            end = slash + 1;
        page_put(page, ink, "%.*s", (int)(end - word), word);
        word = end;
        if (*word)
            make_room(page, indent, page->width);
    }
}

// A figure stays with its unit.
static const char *end_of_word(const char *word) {
    static const char *const units[] = {" ns", " us", " ms", " s", " min", " h"};
    const char *end = word + strcspn(word, " ");
    for (size_t i = 0; end > word && g_ascii_isdigit(end[-1]) && i < G_N_ELEMENTS(units); i++) {
        if (g_str_has_prefix(end, units[i]) && !g_ascii_isalpha(end[strlen(units[i])]))
            return end + 1 + strcspn(end + 1, " ");
    }
    return end;
}

static void put_prose(struct page *page, int indent, enum ink ink, char *text) {
    if (strlen(text) > MAX_PROSE_BYTES)
        g_strlcpy(g_utf8_find_prev_char(text, text + MAX_PROSE_BYTES - 3) ?: text, "…", 4);
    g_autofree char *spelled = canvas_spell(text, page->terminal.ascii);
    for (const char *at = spelled; *at;) {
        const char *end = *at == ' ' ? at + 1 : end_of_word(at);
        g_autofree char *word = g_strndup(at, (size_t)(end - at));
        if (*at == ' ')
            page->x++;
        else
            put_word(page, indent, ink, word);
        at = end;
    }
}

void page_prose(struct page *page, int indent, enum ink ink, const char *format, ...) {
    FORMATTED(text, format);
    put_prose(page, indent, ink, text);
}

void page_phrase(struct page *page, int indent, const char *separator, enum ink ink,
                 const char *format, ...) {
    FORMATTED(text, format);
    const bool ascii = page->terminal.ascii;
    make_room(page, indent, canvas_measure(separator, ascii) + canvas_measure(text, ascii));
    if (page->x > indent)
        page_put(page, INK_DIM, "%s", separator);
    put_prose(page, indent, ink, text);
}

static void page_overflow(struct page *page, enum ink ink, const char *text) {
    const int columns = MIN(canvas_measure(text, page->terminal.ascii), MAX_OVERFLOW);
    struct canvas *line = canvas_open(page->x + columns, 1, page->terminal.ascii);
    memcpy(line->cells, page->line->cells, (size_t)MIN(page->x, page->width) * sizeof *line->cells);
    canvas_text(line, page->x, 0, columns, ink, text);
    print_line(page, line);
    canvas_close(line);
}

void page_verdict(struct page *page, enum ink ink, const char *word, const char *sentence) {
    page_put(page, ink, "%s  ", word);
    if (page->terminal.has_edge)
        page_prose(page, page->x, INK_STRONG, "%s", sentence);
    else
        page_overflow(page, INK_STRONG, sentence);
    page_end_line(page);
}

static char *shell_word(const char *path) {
    g_autofree char *word = g_strconcat(*path == '-' ? "./" : "", path, nullptr);
    const bool plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./+,:@")];
    return plain ? g_steal_pointer(&word) : g_shell_quote(word);
}

void page_command(struct page *page, const char *verb, const char *path, const char *format, ...) {
    FORMATTED(options, format);
    g_autofree char *word = shell_word(path);
    g_autofree char *command = g_strdup_printf("uvtrace %s %s%s", verb, word, options);
    page_overflow(page, INK_STRONG, command);
}
