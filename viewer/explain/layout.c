#include "viewer/explain/layout.h"

#include "common/text.h"

enum {
    GUTTER = 2,
    MIN_COLUMNS = 40,
    MIN_WHAT = 16,
    MAX_WHAT = 46,
    USUAL_WHERE = 18,
    MAX_WHERE = 30,
    MIN_WHY = 30
};

// Its texts are as they will be drawn.
struct line {
    char *branch, *trunk; // The tree's lines beside its first row, and beside any further ones.
    struct phrase phrase;
    int accent_columns; // A phase that leads the row keeps its own ink.
    enum ink accent;
};

struct layout {
    struct terminal terminal;
    struct narrator *narrator;
    GArray *lines;
    int where_x, why_x; // With no room for reasons, why_x is 0 and they go below.
};

static char *spell(const struct layout *layout, char *text) {
    char *spelled = canvas_spell(text ? text : "", layout->terminal.ascii);
    g_free(text);
    return spelled;
}

// A phase or drain with one step in it shares its row: "check > B setImmediate".
static bool shares_row(const struct step *step) {
    const struct step *only = step->children.length == 1 ? step_last(step) : nullptr;
    const bool is_heading = step->detail == PHASE_STARTUP || step->detail == PHASE_OUTSIDE;
    if (!only || only->type > STEP_TASK)
        return false;
    return step->type == STEP_DRAIN || (step->type == STEP_PHASE && !is_heading);
}

static void join(char **text, const char *separator, char *more) {
    char *joined = *text && more ? g_strconcat(*text, separator, more, nullptr)
                                 : g_strdup(more ? more : *text);
    g_free(*text);
    g_free(more);
    *text = joined;
}

static void add_lines(struct layout *layout, const struct step *step, const struct step *parent,
                      const char *indent) {
    const bool is_heading = parent->type == STEP_ROOT;
    struct line line = {.phrase = narrate(layout->narrator, step, parent)};
    line.accent = line.phrase.ink;
    line.accent_columns = canvas_measure(line.phrase.what, layout->terminal.ascii);
    line.branch = g_strconcat(indent, is_heading ? "" : step->link.next ? "├─ " : "└─ ", nullptr);
    g_autofree char *below = g_strconcat(indent,
                                         is_heading        ? ""
                                         : step->link.next ? "│  "
                                                           : "   ",
                                         nullptr);
    for (; shares_row(step); step = step_last(step)) {
        const struct phrase inner = narrate(layout->narrator, step_last(step), step);
        join(&line.phrase.what, " > ", inner.what);
        join(&line.phrase.where, " ", inner.where);
        join(&line.phrase.why, "; ", inner.why);
        line.phrase.ink = inner.ink;
        line.phrase.warns |= inner.warns;
    }
    line.trunk = g_strconcat(below, step->children.length ? "│  " : "   ", nullptr);
    line.phrase.what = spell(layout, line.phrase.what);
    line.phrase.where = spell(layout, line.phrase.where);
    line.phrase.why = spell(layout, line.phrase.why);
    g_array_append_val(layout->lines, line);
    for (const struct step *child = step_first(step); child; child = step_next(child)) {
        add_lines(layout, child, step, below);
    }
}

static void free_line(gpointer data) {
    struct line *line = data;
    g_free(line->branch);
    g_free(line->trunk);
    g_free(line->phrase.what);
    g_free(line->phrase.where);
    g_free(line->phrase.why);
}

// A text too long for its column does not widen it, but pushes its neighbours to the next row.
static void place_columns(struct layout *layout) {
    const int columns = layout->terminal.columns;
    int what = MIN_WHAT, where = (int)strlen("WHERE");
    for (guint i = 0; i < layout->lines->len; i++) {
        const struct line *line = &g_array_index(layout->lines, struct line, i);
        const int own_what = text_columns(line->branch) + text_columns(line->phrase.what);
        const int own_where = text_columns(line->phrase.where);
        const bool has_neighbour = own_where || *line->phrase.why;
        if (has_neighbour && own_what <= MAX(MIN(MAX_WHAT, columns * 3 / 5), columns * 2 / 5))
            what = MAX(what, own_what);
        if (own_where <= (*line->phrase.why ? MAX(MAX_WHERE, columns / 4) : USUAL_WHERE))
            where = MAX(where, own_where);
    }
    layout->where_x = what + GUTTER;
    layout->why_x = layout->where_x + where + GUTTER;
    if (columns - layout->why_x < MIN_WHY)
        layout->why_x = 0;
}

struct layout *layout_open(struct narrator *narrator, struct terminal terminal) {
    struct layout *layout = g_new(struct layout, 1);
    terminal.columns = MAX(terminal.columns, MIN_COLUMNS);
    *layout = (struct layout){terminal, narrator, g_array_new(FALSE, FALSE, sizeof(struct line))};
    g_array_set_clear_func(layout->lines, free_line);
    const struct step *root = narrator->story->tree.root;
    for (const struct step *child = step_first(root); child; child = step_next(child)) {
        add_lines(layout, child, root, "");
    }
    place_columns(layout);
    return layout;
}

void layout_close(struct layout *layout) {
    g_array_unref(layout->lines);
    g_free(layout);
}

// Draws what fits from x to the edge, and returns the rest. It breaks at a space if it can, but
// not between a figure and its unit.
static const char *draw_some(struct canvas *row, int x, enum ink ink, const char *text) {
    const char *end = text, *space = nullptr;
    for (int used = x; *end; end = g_utf8_next_char(end)) {
        char glyph[8] = {};
        g_utf8_strncpy(glyph, end, 1);
        if (*end == ' ' && used - x > (row->width - x) / 3 && !g_ascii_isdigit(end[-1]))
            space = end;
        used += text_columns(glyph);
        if (used > row->width && end > text)
            break;
    }
    const bool at_space = *end && space;
    g_autofree char *piece = g_strndup(text, (gsize)((at_space ? space : end) - text));
    canvas_text(row, x, 0, row->width - x, ink, piece);
    return at_space ? space + 1 : end;
}

struct cursor {
    const struct layout *layout;
    const struct line *line;
    struct canvas *row;
    FILE *out;
    int used; // Columns of this row.
};

static int draw_tree(struct canvas *row, const char *tree) {
    return canvas_text(row, 0, 0, row->width - MIN_WHAT, INK_DIM, tree);
}

static void next_row(struct cursor *cursor) {
    canvas_print(cursor->row, cursor->out, cursor->layout->terminal.colour);
    canvas_clear(cursor->row);
    cursor->used = draw_tree(cursor->row, cursor->line->trunk) - GUTTER;
}

// From x, on this row if that is still free. An x of 0 means beside the tree, on a row of its own.
static void draw_column(struct cursor *cursor, int x, enum ink ink, const char *text) {
    while (*text) {
        if (cursor->used + GUTTER > x)
            next_row(cursor);
        x = MAX(x, cursor->used + GUTTER);
        const char *rest = draw_some(cursor->row, x, ink, text);
        cursor->used = *rest ? cursor->row->width : x + text_columns(text);
        text = rest;
    }
}

static void print_line(const struct layout *layout, const struct line *line, struct canvas *row,
                       FILE *out) {
    const struct phrase *phrase = &line->phrase;
    struct cursor cursor = {layout, line, row, out};
    canvas_clear(row);
    const int x = draw_tree(row, line->branch);
    const char *rest = draw_some(row, x, phrase->ink, phrase->what);
    for (int i = x; i < MIN(x + line->accent_columns, row->width); i++)
        row->cells[i].ink = (uint8_t)line->accent;
    cursor.used = *rest ? row->width : x + text_columns(phrase->what);
    draw_column(&cursor, 0, phrase->ink, rest);
    const int where_x = MIN(layout->where_x, row->width - text_columns(phrase->where));
    draw_column(&cursor, where_x, INK_LOCATION, phrase->where);
    g_autofree char *why = g_strconcat(phrase->warns ? "! " : "", phrase->why, nullptr);
    const int why_x = layout->why_x ? layout->why_x : layout->where_x;
    const bool has_room = row->width - why_x >= MIN_WHY;
    draw_column(&cursor, has_room ? why_x : 0, phrase->warns ? INK_WARNING : INK_DIM, why);
    canvas_print(row, out, layout->terminal.colour);
}

void layout_print(const struct layout *layout, FILE *out) {
    struct canvas *row = canvas_open(layout->terminal.columns, 1, layout->terminal.ascii);
    canvas_text(row, 0, 0, row->width, INK_HEADING, "WHAT RAN");
    canvas_text(row, layout->where_x, 0, row->width, INK_HEADING,
                layout->why_x || row->width - layout->where_x < MIN_WHY ? "WHERE"
                                                                        : "WHERE, WHY THEN");
    if (layout->why_x)
        canvas_text(row, layout->why_x, 0, row->width, INK_HEADING, "WHY THEN");
    canvas_print(row, out, layout->terminal.colour);
    for (guint i = 0; i < layout->lines->len; i++)
        print_line(layout, &g_array_index(layout->lines, struct line, i), row, out);
    canvas_close(row);
}

void print_paragraph(const char *text, enum ink ink, struct terminal terminal, FILE *out) {
    struct canvas *row = canvas_open(MAX(terminal.columns, MIN_COLUMNS), 1, terminal.ascii);
    g_autofree char *spelled = canvas_spell(text, terminal.ascii);
    for (const char *rest = spelled; *rest;) {
        canvas_clear(row);
        rest = draw_some(row, 0, ink, rest);
        canvas_print(row, out, terminal.colour);
    }
    canvas_close(row);
}
