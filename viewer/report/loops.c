// The loops one by one, and what keeps each alive.
#include "common/units.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

enum { MAX_LOOPS = 10, MAX_LIVING_LOOPS = 3, MAX_HANDLE_TYPES = 20 };

struct loop_line {
    const struct loop *loop;
    uint64_t stalls, blocked_ns;
};

static int by_trouble(const void *left, const void *right) {
    const struct loop_line *a = left, *b = right;
    if (a->blocked_ns != b->blocked_ns)
        return a->blocked_ns < b->blocked_ns ? 1 : -1;
    return (a->loop->busy_ns < b->loop->busy_ns) - (a->loop->busy_ns > b->loop->busy_ns);
}

static GArray *rank_loops(const struct findings *findings) {
    GArray *lines = g_array_new(FALSE, TRUE, sizeof(struct loop_line));
    g_array_set_size(lines, findings->loops->len);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < lines->len; i++) {
        struct loop_line *line = &g_array_index(lines, struct loop_line, i);
        line->loop = findings_loop(findings, i);
        g_hash_table_insert(by_id, (void *)&line->loop->id, line);
    }
    for (guint i = 0; i < findings->stalls->len; i++) {
        const struct stall *stall = &g_array_index(findings->stalls, struct stall, i);
        struct loop_line *line = g_hash_table_lookup(by_id, &stall->loop);
        line->stalls++;
        line->blocked_ns += stall->duration_ns;
    }
    g_array_sort(lines, by_trouble);
    return lines;
}

void print_loops(struct page *page, const struct findings *findings) {
    if (findings->loops->len < 2)
        return;
    g_autoptr(GArray) lines = rank_loops(findings);
    const guint shown = MIN(lines->len, findings_limit(findings, MAX_LOOPS));
    page_gap(page);
    page_put(page, INK_HEADING, " LOOP      PID  ITERATIONS     BUSY  STALLS  BLOCKED  PROGRAM");
    page_end_line(page);
    for (guint i = 0; i < shown; i++) {
        const struct loop_line *line = &g_array_index(lines, struct loop_line, i);
        g_autofree char *label = loop_label(line->loop);
        page_put(page, INK_PLAIN, "%5" G_GINT64_FORMAT " %8" G_GINT64_FORMAT, line->loop->id,
                 line->loop->pid);
        page_right(page, 12, INK_PLAIN, format_count(line->loop->iterations).text);
        page_right(page, 9, INK_PLAIN, format_duration(line->loop->busy_ns).text);
        page_right(page, 8, INK_PLAIN, format_count(line->stalls).text);
        page_right(page, 9, line->stalls ? INK_BAD : INK_PLAIN,
                   format_duration(line->blocked_ns).text);
        page_put(page, INK_PLAIN, "  %s", label);
        page_end_line(page);
    }
    print_left_out(page, 1, shown, lines->len, "loop");
}

static void append_handles(GString *text, const struct row *row) {
    const char *type = row_text(row, 0);
    const uint64_t count = row_count(row, 1);
    const bool is_noun = strcmp(type, "timer") == 0 || strcmp(type, "request") == 0;
    const char *detail = strcmp(type, "process") == 0  ? "pid"
                         : strcmp(type, "signal") == 0 ? "signal"
                                                       : "fd";
    g_string_append_printf(text, "%s%s %s%s%s", text->len ? ", " : "", format_count(count).text,
                           type, is_noun ? "" : " handle", plural(count));
    if (row_known(row, 2))
        g_string_append_printf(text, " (%s%s %" G_GINT64_FORMAT ")", count > 1 ? "one is " : "",
                               detail, row_int(row, 2));
}

static bool print_handles_of(struct page *page, const struct findings *findings,
                             const struct loop *loop) {
    g_autoptr(GString) handles = g_string_new(nullptr);
    uint64_t seen_ns = 0;
    TRACE_ROWS (row, findings->trace,
                "SELECT coalesce(type, ''), count, detail, seen_ns FROM handles "
                "WHERE loop = ?1 AND count ORDER BY count DESC LIMIT ?2",
                loop->id, MAX_HANDLE_TYPES) {
        append_handles(handles, &row);
        seen_ns = MAX(seen_ns, row_count(&row, 3));
    }
    if (!handles->len)
        return false;
    g_autofree char *name = findings->loops->len > 1
                                ? g_strdup_printf("loop %" G_GINT64_FORMAT, loop->id)
                                : g_strdup("the loop");
    page_prose(page, 0, INK_PLAIN, "At %s, %s was kept alive by %s.", format_duration(seen_ns).text,
               name, handles->str);
    page_end_line(page);
    return true;
}

void print_handles(struct page *page, const struct findings *findings) {
    const guint limit = findings_limit(findings, MAX_LIVING_LOOPS);
    page_gap(page);
    for (guint i = 0, shown = 0; i < findings->loops->len && shown < limit; i++)
        shown += print_handles_of(page, findings, findings_loop(findings, i));
}
