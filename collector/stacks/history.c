#include "collector/stacks/history.h"

#include "common/units.h"

#include <string.h>

enum { MAX_RECORDS = 2048, THINNED_RECORDS = 1024, NEWEST_KEPT_WHOLE = 256 };
constexpr uint64_t ASKED_WITHIN_NS = 5 * NS_PER_S;

struct history history_new(size_t record_bytes) {
    return (struct history){.records = g_array_new(false, false, (guint)record_bytes)};
}

void history_free(struct history *history) {
    g_array_unref(history->records);
}

static char *record_at(GArray *records, guint index) {
    return records->data + (size_t)index * g_array_get_element_size(records);
}

static uint64_t time_of(const void *record) {
    return *(const uint64_t *)record;
}

guint history_find(const struct history *history, uint64_t time_ns) {
    guint index = 0;
    for (guint end = history->records->len; index < end;) {
        const guint middle = index + (end - index) / 2;
        if (time_of(record_at(history->records, middle)) < time_ns)
            index = middle + 1;
        else
            end = middle;
    }
    return index;
}

static void drop_old(struct history *history, uint64_t now_ns) {
    uint64_t from_ns = now_ns - MIN(now_ns, 2 * ASKED_WITHIN_NS);
    if (history->stretch_start_ns)
        from_ns = MIN(from_ns, history->stretch_start_ns);
    const guint first = history_find(history, from_ns);
    if (first > 1)
        g_array_remove_range(history->records, 0, first - 1);
}

// Leaves records evenly spread, so that the early part of a long stall counts as much as the rest.
static void thin_out(GArray *records) {
    const guint end = records->len - NEWEST_KEPT_WHOLE;
    const uint64_t first_ns = time_of(record_at(records, 1));
    const uint64_t gap_ns = (time_of(record_at(records, end)) - first_ns) / THINNED_RECORDS + 1;
    guint kept = 2; // The first record may be from long before the stretch.
    for (guint i = kept; i < end; i++) {
        if ((time_of(record_at(records, i)) - first_ns) / gap_ns !=
            (time_of(record_at(records, kept - 1)) - first_ns) / gap_ns)
            memmove(record_at(records, kept++), record_at(records, i),
                    g_array_get_element_size(records));
    }
    g_array_remove_range(records, kept, end - kept);
}

void history_add(struct history *history, const void *record, uint64_t busy_since_ns) {
    const uint64_t now_ns = time_of(record);
    if (!history->stretch_start_ns || now_ns > history->stretch_seen_ns + ASKED_WITHIN_NS)
        history->stretch_start_ns = busy_since_ns;
    if (busy_since_ns && busy_since_ns == history->stretch_start_ns)
        history->stretch_seen_ns = now_ns;
    if (history->records->len >= MAX_RECORDS) {
        drop_old(history, now_ns);
        if (history->records->len > THINNED_RECORDS + NEWEST_KEPT_WHOLE)
            thin_out(history->records);
    }
    g_array_insert_vals(history->records, history_find(history, now_ns + 1), record, 1);
}
