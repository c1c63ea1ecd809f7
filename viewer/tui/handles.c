// The handles and requests that kept the loop alive when it was last looked at.
#include "viewer/tui/view.h"

struct handle {
    const char *type;
    uint64_t count;
    int64_t detail; // -1 for none.
};

struct handles {
    struct view view;
    GArray *handles;
    uint64_t seen_ns;
};

static const struct meaning {
    const char *type, *detail, *text;
} meanings[] = {
    {"timer", nullptr, "a pending timer; in Node, all share one"},
    {"tcp", "fd", "a TCP server or connection"},
    {"udp", "fd", "a UDP socket that is receiving"},
    {"pipe", "fd", "a pipe or a Unix socket"},
    {"tty", "fd", "a terminal that is being read"},
    {"poll", "fd", "a descriptor that is being watched"},
    {"process", "pid", "a child process"},
    {"signal", "signal", "a signal handler"},
    {"async", nullptr, "a wake-up from a thread: a worker or a port"},
    {"fs_event", nullptr, "a file watcher"},
    {"fs_poll", nullptr, "a file that is polled for changes"},
    {"idle", nullptr, "runs each iteration, so poll never sleeps"},
    {"prepare", nullptr, "runs before every poll"},
    {"check", nullptr, "runs after every poll"},
    {"request", nullptr, "under way: a write, a connect or a pool job"},
};

static const struct meaning *meaning_of(const char *type) {
    static const struct meaning none = {};
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (strcmp(meanings[i].type, type) == 0)
            return &meanings[i];
    }
    return &none;
}

static bool work(struct view *view, struct model *model, uint64_t) {
    struct handles *screen = (struct handles *)view;
    g_clear_pointer(&screen->handles, g_array_unref);
    screen->handles = g_array_new(FALSE, FALSE, sizeof(struct handle));
    TRACE_ROWS (row, model->trace,
                "SELECT coalesce(type, ''), count, coalesce(detail, -1), seen_ns FROM handles "
                "WHERE loop = ?1 AND count > 0 ORDER BY count DESC, type LIMIT 100",
                model->loop.id) {
        const struct handle handle = {row_text(&row, 0), row_count(&row, 1), row_int(&row, 2)};
        g_array_append_val(screen->handles, handle);
        screen->seen_ns = row_count(&row, 3);
    }
    struct area area = model->body;
    cut_top(&area, 2);
    list_fit(&view->list, area, screen->handles->len);
    return false;
}

enum { COUNT, TYPE, DETAIL, MEANING, COLUMN_COUNT };

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    static const struct column columns[COLUMN_COUNT] = {
        {"COUNT", 6, true}, {"HANDLE", 8}, {"SUCH AS", 11}, {"WHAT IT IS", -1}};
    const struct handles *screen = (const struct handles *)view;
    const struct list *list = &view->list;
    struct pen pen = draw_rule(canvas, model->body);
    pen_text(&pen, INK_STRONG, " what keeps the loop alive ");
    if (!list->count) {
        struct area area = inset(list->area);
        draw_paragraph(
            canvas, &area, INK_DIM,
            "No handle or request was seen to keep this loop alive when it was last looked at.");
        return;
    }
    pen_printf(&pen, INK_PLAIN, "· last looked at %s ", format_moment(screen->seen_ns).text);
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++) {
        const struct handle *handle = &g_array_index(screen->handles, struct handle, list->top + i);
        const struct meaning *meaning = meaning_of(handle->type);
        const int y = list->area.y + i;
        table_cell(&table, COUNT, y, INK_PLAIN, format_count(handle->count).text);
        table_cell(&table, TYPE, y, INK_STRONG, handle->type);
        pen = table_pen(&table, DETAIL, y);
        if (handle->detail >= 0 && meaning->detail)
            pen_printf(&pen, INK_LOCATION, "%s %" G_GINT64_FORMAT, meaning->detail, handle->detail);
        table_cell(&table, MEANING, y, INK_PLAIN, meaning->text);
    }
    list_draw_cursor(canvas, list, list->area.width);
}

static enum outcome act(struct view *view, struct model *, struct command command) {
    return list_act(&view->list, command) == LIST_IGNORED ? OUTCOME_IGNORED : OUTCOME_DONE;
}

static char *row_text_of(const struct view *view, const struct model *, int64_t row) {
    return g_strdup(
        g_array_index(((const struct handles *)view)->handles, struct handle, row).type);
}

static void clear(struct view *view) {
    g_clear_pointer(&((struct handles *)view)->handles, g_array_unref);
}

static const struct hint hints[] = {
    {"Tab", "next screen", ACTION_NEXT_TAB}, {"Esc", "back", ACTION_BACK}, {}};

const struct view_ops handles_ops = {
    sizeof(struct handles), hints, work, draw, act, row_text_of, clear};
