#include "viewer/report/outline.h"

#include "viewer/scan.h"

enum { MAX_ESSENTIAL = 32, MIN_SHOWN = 8, LEVELS = STATE_MAX_DEPTH + 2 };

struct outliner {
    GArray *spans;
    guint max_spans, essentials;
    uint64_t seen, waited_ns, shortest_kept_ns;
    struct level { // The spans that have ended at one depth since their parent began.
        uint64_t count, length_ns, waited_ns, descendants;
    } levels[LEVELS];
};

static uint64_t length_ns(const struct span *span) {
    return span->end_ns - span->start_ns;
}

// A parent is as long as its child and ends later, so it is never dropped before it.
static int by_importance(const void *left, const void *right) {
    const struct outline_span *a = left, *b = right;
    if (a->essential != b->essential)
        return b->essential - a->essential;
    if (length_ns(&a->span) != length_ns(&b->span))
        return length_ns(&a->span) < length_ns(&b->span) ? 1 : -1;
    return a->order < b->order ? 1 : -1;
}

static void keep_the_longest(struct outliner *outliner) {
    GArray *spans = outliner->spans;
    const uint64_t kept = (uint64_t)outliner->max_spans + outliner->essentials;
    if (spans->len <= kept)
        return;
    g_array_sort(spans, by_importance);
    g_array_set_size(spans, (guint)kept);
    outliner->shortest_kept_ns =
        length_ns(&g_array_index(spans, struct outline_span, kept - 1).span);
}

static void add_span(struct outliner *outliner, const struct span *span) {
    struct level *own = &outliner->levels[span->depth], *inner = own + 1;
    const bool idle = span->type == SPAN_WAIT && span->depth == 1;
    const uint64_t waited_ns = idle ? length_ns(span) : MIN(inner->waited_ns, length_ns(span));
    outliner->waited_ns += idle ? waited_ns : 0;
    const struct outline_span entry = {
        .span = *span,
        .order = outliner->seen,
        .first_order = outliner->seen - inner->descendants,
        .busy_offset_ns = span->start_ns - (outliner->waited_ns - waited_ns),
        .busy_ns = length_ns(span) - waited_ns,
        .hidden_children = inner->count,
        .hidden_ns = inner->length_ns,
        .essential = span->depth == 0 ? outliner->essentials < MAX_ESSENTIAL
                                      : idle && outliner->essentials < MAX_ESSENTIAL / 4,
    };
    outliner->seen++;
    own->count++;
    own->length_ns += length_ns(span);
    own->waited_ns += waited_ns;
    own->descendants += inner->descendants + 1;
    *inner = (struct level){};
    outliner->essentials += entry.essential;
    if (entry.essential || length_ns(span) >= outliner->shortest_kept_ns)
        g_array_append_val(outliner->spans, entry);
    if (outliner->spans->len / 4 > outliner->max_spans)
        keep_the_longest(outliner);
}

// Where not all fit, a page of the longest trifles would only bury what matters.
static void drop_trifles(struct outliner *outliner) {
    GArray *spans = outliner->spans;
    uint64_t busy_ns = 0;
    g_array_sort(spans, by_importance);
    for (guint i = 0; i < spans->len; i++) {
        const struct outline_span *entry = &g_array_index(spans, struct outline_span, i);
        busy_ns += entry->span.depth == 0 ? entry->busy_ns : 0;
    }
    while (spans->len > outliner->essentials + MIN_SHOWN &&
           length_ns(&g_array_index(spans, struct outline_span, spans->len - 1).span) <
               busy_ns / 100)
        g_array_set_size(spans, spans->len - 1);
}

static int by_order(const void *left, const void *right) {
    const struct outline_span *a = left, *b = right;
    return (a->order > b->order) - (a->order < b->order);
}

// Takes spans in the order that they ended, in which a span's descendants stand just before it,
// and moves each in front of those. Children that are shown no longer count as hidden.
static void nest(GArray *spans) {
    struct outline_span *all = (struct outline_span *)(void *)spans->data;
    for (guint i = 0; i < spans->len; i++) {
        struct outline_span parent = all[i];
        guint first = i;
        for (; first > 0 && all[first - 1].order >= parent.first_order; first--) {
            const struct span *inner = &all[first - 1].span;
            if (inner->depth == parent.span.depth + 1) {
                parent.hidden_children -= parent.hidden_children > 0;
                parent.hidden_ns -= MIN(parent.hidden_ns, length_ns(inner));
            }
        }
        memmove(all + first + 1, all + first, (i - first) * sizeof *all);
        all[first] = parent;
    }
}

GArray *outline_iteration(struct trace *trace, int64_t loop, uint64_t number, guint max_spans) {
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct outline_span));
    struct outliner outliner = {.spans = spans, .max_spans = max_spans};
    struct scan *scan = scan_open(trace, loop, scan_iterations(number, number), SCAN_SPAN);
    for (const struct scan_item *item; (item = scan_next(scan));)
        add_span(&outliner, &item->span);
    scan_close(scan);
    keep_the_longest(&outliner);
    if (spans->len < outliner.seen)
        drop_trifles(&outliner);
    g_array_sort(spans, by_order);
    nest(spans);
    for (guint i = spans->len; i-- > 0;)
        g_array_index(spans, struct outline_span, i).busy_offset_ns -=
            g_array_index(spans, struct outline_span, 0).busy_offset_ns;
    return spans;
}
