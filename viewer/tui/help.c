// Every key, and what the marks mean.
#include "viewer/tui/view.h"

enum { KEY_COLUMNS = 18, TWO_PAGE_COLUMNS = 150 };

// A line without text is a heading.
static const struct {
    const char *keys, *text;
} lines[] = {
    {"MOVE"},
    {"↑ ↓  j k", "move; PgUp PgDn by a page, g G to the ends"},
    {"Enter", "open, unfold, or zoom to the selection"},
    {"Esc", "undo that: zoom out, fold, or go back"},
    {"Space", "fold or unfold"},
    {"1 to 5  Tab", "timeline, culprits, pool, loops, handles"},
    {"f", "the stall's flame graph and source"},
    {"JUMP"},
    {"n N", "next or previous stall, or match of a search"},
    {"w", "the worst stall"},
    {"] [", "next or previous iteration"},
    {":", "go to an iteration (7412) or a time (12.4s, 1:02:03)"},
    {"/", "search by function, file or request; Esc ends it"},
    {"s", "sort by time or by duration"},
    {"ZOOM"},
    {"+ -  0", "zoom in or out about the selection; show everything"},
    {"← →  h l", "pan"},
    {"OTHER"},
    {"click", "select; once more, open. On the overview, jump there"},
    {"wheel", "scroll, or zoom over a chart"},
    {"?  q", "this help; quit. Ctrl-Z suspends, Ctrl-L redraws"},
    {"MARKS"},
    {"▁▃▅█", "in the overview: how much of the time the loop was busy"},
    {"!  +!", "a stall; one that was not over when last seen"},
    {"▲", "the selection"},
    {"×", "events were lost"},
    {"╌╌╌", "detail was not kept"},
    {"▸", "folded"},
    {"BARS"},
    {"T D I R", "a phase begins: timers, pending, idle, prepare"},
    {"P C X", "poll, check, closing"},
    {"S O", "start-up, outside uv_run"},
    {"T A S L P", "in a browser: task, animation, style, layout, paint"},
    {"█ ▓ ▒ ░", "a callback, a nextTick drain, a microtask drain, GC"},
    {"FLAME GRAPH"},
    {"red  yellow", "the culprit; the rest of the user's code"},
    {"cyan  blue", "the runtime's JavaScript; its native code"},
};

enum { LINE_COUNT = G_N_ELEMENTS(lines), FIRST_PAGE_LINES = 21 };

static bool has_two_pages(const struct model *model) {
    return model->body.width >= TWO_PAGE_COLUMNS;
}

static bool work(struct view *view, struct model *model, uint64_t) {
    struct list *list = &view->list;
    list->area = model->body;
    list->count = has_two_pages(model) ? FIRST_PAGE_LINES : LINE_COUNT;
    list->top = MAX(0, MIN(list->top, list->count - list->area.height));
    return false;
}

static void draw_line(struct canvas *canvas, struct area area, int row, int64_t index) {
    if (index >= LINE_COUNT)
        return;
    struct pen pen = pen_at(canvas, inset(area), row);
    if (!lines[index].text) {
        pen_text(&pen, INK_STRONG, lines[index].keys);
        return;
    }
    pen_printf(&pen, INK_LOCATION, "  %s", lines[index].keys);
    pen.x = area.x + KEY_COLUMNS;
    pen_text(&pen, INK_PLAIN, lines[index].text);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    const struct list *list = &view->list;
    struct area left = list->area, right = list->area;
    if (has_two_pages(model))
        right.x = right.width = left.width = left.width / 2;
    for (int i = 0; i < list_visible(list); i++) {
        draw_line(canvas, left, i, list->top + i);
        if (has_two_pages(model))
            draw_line(canvas, right, i, FIRST_PAGE_LINES + list->top + i);
    }
    list_draw_scroll_bar(canvas, list);
}

// Text scrolls without a selection: a list of one row that stands for the top line.
static enum outcome act(struct view *view, struct model *, struct command command) {
    struct list *list = &view->list;
    struct list top = {.area = list->area, .count = list->count, .selected = list->top};
    if (command.action == ACTION_CLICK || list_act(&top, command) != LIST_MOVED)
        return OUTCOME_IGNORED;
    list->top = top.selected;
    return OUTCOME_DONE;
}

static const struct hint hints[] = {
    {"Esc", "back", ACTION_BACK}, {"↑↓", "scroll", ACTION_PAGE_DOWN}, {}};

const struct view_ops help_ops = {sizeof(struct view), hints, work, draw, act, nullptr, nullptr};
