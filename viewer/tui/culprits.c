// The stalls of all loops, grouped by culprit and ranked by the time that they took.
#include "viewer/bar.h"
#include "viewer/tui/stall_pane.h"
#include "viewer/tui/view.h"
#include "viewer/wording.h"

enum { PAGE_STALLS = 500 };

struct culprit {
    struct stall worst;
    uint64_t count, total_ns;
};

struct culprits {
    struct view view;
    uint64_t edition;
    GPtrArray *ranked; // What is shown while the next ranking is being made.
    uint64_t total_ns;
    GHashTable *by_key; // NULL unless a ranking is being made.
    int64_t latest_read;
    struct stall_pane pane;
};

static const struct culprit *culprit_at(const struct culprits *screen, int64_t row) {
    return screen->ranked && row < screen->ranked->len ? screen->ranked->pdata[row] : nullptr;
}

static void add_stall(struct culprits *screen, struct trace *trace, const struct stall *stall) {
    char *key = culprit_key(trace, stall);
    struct culprit *culprit = g_hash_table_lookup(screen->by_key, key);
    culprit = culprit ? culprit : g_new0(struct culprit, 1);
    g_hash_table_insert(screen->by_key, key, culprit);
    if (!culprit->count++ || stall->duration_ns > culprit->worst.duration_ns)
        culprit->worst = *stall;
    culprit->total_ns += stall->duration_ns;
}

// False once all have been read.
static bool read_page(struct culprits *screen, struct trace *trace) {
    int count = 0;
    TRACE_ROWS (row, trace,
                "SELECT id FROM stalls WHERE id > ?1 AND phase != 'startup' ORDER BY id LIMIT ?2",
                screen->latest_read, PAGE_STALLS) {
        screen->latest_read = row_int(&row, 0);
        g_autoptr(GArray) stalls =
            trace_stalls(trace, (struct stall_filter){.id = screen->latest_read});
        if (stalls->len)
            add_stall(screen, trace, &g_array_index(stalls, struct stall, 0));
        count++;
    }
    return count == PAGE_STALLS;
}

static int costliest_first(const void *left, const void *right) {
    const struct culprit *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return (a->worst.id > b->worst.id) - (a->worst.id < b->worst.id);
}

// The selection stays with its culprit when a growing trace changes the order.
static void rank(struct culprits *screen, struct trace *trace) {
    const struct culprit *before = culprit_at(screen, screen->view.list.selected);
    g_autofree char *key =
        before && screen->view.list.selected ? culprit_key(trace, &before->worst) : nullptr;
    const struct culprit *selected = key ? g_hash_table_lookup(screen->by_key, key) : nullptr;
    g_clear_pointer(&screen->ranked, g_ptr_array_unref);
    screen->ranked = g_ptr_array_new_with_free_func(g_free);
    screen->total_ns = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, screen->by_key);
    for (void *culprit; g_hash_table_iter_next(&all, nullptr, &culprit);) {
        g_ptr_array_add(screen->ranked, culprit);
        screen->total_ns += ((const struct culprit *)culprit)->total_ns;
    }
    g_clear_pointer(&screen->by_key, g_hash_table_unref);
    g_ptr_array_sort(screen->ranked, costliest_first);
    guint index;
    if (g_ptr_array_find(screen->ranked, selected, &index))
        screen->view.list.selected = index;
}

static struct area split(struct area *body) {
    const struct area pane = cut_bottom(body, body->height >= 14 ? MIN(body->height / 2, 16) : 0);
    cut_top(body, 1);
    return pane;
}

static bool work(struct view *view, struct model *model, uint64_t deadline_ns) {
    struct culprits *screen = (struct culprits *)view;
    if (screen->edition != model->edition && !screen->by_key) {
        screen->edition = model->edition;
        screen->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
        screen->latest_read = 0;
    }
    while (screen->by_key && monotonic_ns() < deadline_ns) {
        if (!read_page(screen, model->trace))
            rank(screen, model->trace);
    }
    struct area area = model->body;
    split(&area);
    list_fit(&view->list, area, screen->ranked ? screen->ranked->len : 0);
    const struct culprit *selected = culprit_at(screen, view->list.selected);
    if (selected)
        stall_pane_load(&screen->pane, model->trace, &selected->worst);
    screen->pane.which = selected && selected->count > 1 ? "worst" : nullptr;
    return screen->by_key || screen->edition != model->edition;
}

enum { TOTAL, METER, COUNT, WORST, WHERE, CULPRIT, COLUMN_COUNT };

static void draw_row(const struct culprits *screen, const struct model *model,
                     const struct table *table, int y, const struct culprit *culprit) {
    const struct stall *worst = &culprit->worst;
    g_autofree char *where = place_label(worst->phase, worst->queue);
    g_autofree char *name = stall_culprit_label(model->trace, worst);
    g_autofree char *place = frame_place(&worst->culprit);
    table_cell(table, TOTAL, y, INK_STRONG, format_duration(culprit->total_ns).text);
    meter_draw(table->canvas, table->x[METER], y, table->width[METER], INK_BAD, culprit->total_ns,
               culprit_at(screen, 0)->total_ns);
    table_cell(table, COUNT, y, INK_PLAIN, format_count(culprit->count).text);
    table_cell(table, WORST, y, INK_PLAIN, format_duration(worst->duration_ns).text);
    table_cell(table, WHERE, y, phase_ink(worst->phase), where);
    struct pen pen = table_pen(table, CULPRIT, y);
    pen_printf(&pen, INK_STRONG, "%s  ", name ? name : "unknown");
    pen_text(&pen, INK_LOCATION, place);
}

static void draw(const struct view *view, const struct model *model, struct canvas *canvas) {
    static const struct column columns[COLUMN_COUNT] = {
        {"TOTAL", 8, true}, {"", 14, false, 100},     {"STALLS", 6, true},
        {"WORST", 8, true}, {"PHASE", 18, false, 72}, {"CULPRIT", -1}};
    const struct culprits *screen = (const struct culprits *)view;
    const struct list *list = &view->list;
    struct area area = model->body;
    const struct area pane = split(&area);
    if (!list->count) {
        g_autofree char *none =
            g_strdup_printf("No loop stalled for %s or more, so there is no culprit.",
                            format_duration(trace_info(model->trace)->stall_threshold_ns).text);
        area = inset(area);
        draw_paragraph(canvas, &area, INK_DIM, screen->ranked ? none : "reading…");
        return;
    }
    const struct table table = table_begin(canvas, list, columns, COLUMN_COUNT);
    for (int i = 0; i < list_visible(list); i++)
        draw_row(screen, model, &table, area.y + i, culprit_at(screen, list->top + i));
    list_draw_cursor(canvas, list, area.width);
    stall_pane_draw(&screen->pane, canvas, pane);
}

static enum outcome act(struct view *view, struct model *model, struct command command) {
    const struct culprits *screen = (const struct culprits *)view;
    const enum list_result result = list_act(&view->list, command);
    const struct culprit *selected = culprit_at(screen, view->list.selected);
    if (!selected || (result != LIST_OPENED && command.action != ACTION_FLAME))
        return result == LIST_MOVED ? OUTCOME_DONE : OUTCOME_IGNORED;
    model_select_stall(model, selected->worst.loop, selected->worst.id);
    return result == LIST_OPENED ? OUTCOME_TIMELINE : OUTCOME_FLAME;
}

static char *row_text_of(const struct view *view, const struct model *model, int64_t row) {
    const struct stall *worst = &culprit_at((const struct culprits *)view, row)->worst;
    g_autofree char *headline = stall_headline(model->trace, worst);
    return g_strdup_printf("%s\n%s\n%s", headline, worst->culprit.file ? worst->culprit.file : "",
                           worst->request ? worst->request : "");
}

static void clear(struct view *view) {
    struct culprits *screen = (struct culprits *)view;
    if (screen->by_key)
        g_list_free_full(g_hash_table_get_values(screen->by_key), g_free);
    g_clear_pointer(&screen->by_key, g_hash_table_unref);
    g_clear_pointer(&screen->ranked, g_ptr_array_unref);
    stall_pane_clear(&screen->pane);
}

static const struct hint hints[] = {
    {"Enter", "its worst stall", ACTION_OPEN},
    {"f", "flame", ACTION_FLAME},
    {"/", "search", ACTION_SEARCH},
    {"Esc", "back", ACTION_BACK},
    {},
};

const struct view_ops culprits_ops = {
    sizeof(struct culprits), hints, work, draw, act, row_text_of, clear};
