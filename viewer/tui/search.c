#include "viewer/tui/search.h"

#include "viewer/wording.h"

enum { PAGE_ROWS = 500 };

enum stage { FRAMES, STACKS, STALLS, SAMPLES, DONE };

struct search {
    char *query, *folded;
    uint64_t edition;
    enum stage stage;
    int64_t latest_read;         // An id; for samples, a time.
    GHashTable *frames, *stacks; // Those that match, and those that hold one.
    GArray *times;               // Of the matches. A stall's is its start.
};

static char *fold_case(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

struct search *search_open(const char *query) {
    struct search *search = g_new(struct search, 1);
    *search = (struct search){.query = g_strdup(query),
                              .folded = fold_case(query),
                              .frames = g_hash_table_new(nullptr, nullptr),
                              .stacks = g_hash_table_new(nullptr, nullptr),
                              .times = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    return search;
}

void search_close(struct search *search) {
    if (!search)
        return;
    g_free(search->query);
    g_free(search->folded);
    g_hash_table_unref(search->frames);
    g_hash_table_unref(search->stacks);
    g_array_unref(search->times);
    g_free(search);
}

const char *search_query(const struct search *search) {
    return search->query;
}

bool search_matches(const struct search *search, const char *text) {
    if (!text || g_str_is_ascii(text))
        return text && strcasestr(text, search->folded);
    g_autofree char *folded = fold_case(text);
    return strstr(folded, search->folded) != nullptr;
}

static bool column_matches(const struct search *search, const struct row *row, int column) {
    return search_matches(search, (const char *)sqlite3_column_text(row->statement, column));
}

static bool holds(GHashTable *ids, const struct row *row, int column) {
    return g_hash_table_contains(ids, GSIZE_TO_POINTER(row_int(row, column)));
}

static void add_match(struct search *search, const struct model *model, uint64_t time_ns) {
    const guint index = first_stall_ending_after(&model->marks, time_ns);
    if (index < model->marks.stalls->len)
        time_ns = MIN(time_ns, stall_mark_at(&model->marks, index)->start_ns);
    const GArray *times = search->times;
    if (!times->len || g_array_index(times, uint64_t, times->len - 1) != time_ns)
        g_array_append_val(search->times, time_ns);
}

static bool stall_matches(const struct search *search, const struct model *model,
                          const struct row *row) {
    if (holds(search->stacks, row, 2) || holds(search->frames, row, 3) ||
        column_matches(search, row, 4))
        return true;
    g_autofree char *site =
        row_known(row, 5)
            ? site_label(trace_site(model->trace, model->loop.id, (uint32_t)row_count(row, 5)))
            : nullptr;
    return search_matches(search, site);
}

static void take_row(struct search *search, const struct model *model, const struct row *row) {
    void *id = GSIZE_TO_POINTER(row_int(row, 0));
    if (search->stage == FRAMES && column_matches(search, row, 1))
        g_hash_table_add(search->frames, id);
    else if (search->stage == STACKS &&
             (holds(search->frames, row, 1) || holds(search->stacks, row, 2)))
        g_hash_table_add(search->stacks, id);
    else if (search->stage == STALLS && row_int(row, 1) == model->loop.id &&
             stall_matches(search, model, row))
        add_match(search, model, row_count(row, 6));
    else if (search->stage == SAMPLES && holds(search->stacks, row, 1))
        add_match(search, model, MAX(row_count(row, 0), 1) - 1); // It stands for the time before.
}

// False once the stage is over. A stack's parent has a lower id, so one pass finds them all.
static bool read_page(struct search *search, const struct model *model) {
    static const char *const queries[DONE] = {
        "SELECT id, printf('%s\n%s:%d', function, file, line) FROM frames WHERE id > ?1 ORDER BY "
        "id LIMIT ?2",
        "SELECT id, frame, parent FROM stacks WHERE id > ?1 ORDER BY id LIMIT ?2",
        "SELECT id, loop, stack, culprit, printf('%s\n%s\n%s', request, native_call, wait_call), "
        "site, "
        "start_ns FROM stalls LEFT JOIN diagnoses ON stall = id WHERE id > ?1 ORDER BY id LIMIT ?2",
        "SELECT time_ns, stack FROM samples WHERE loop = ?3 AND time_ns > ?1 ORDER BY time_ns "
        "LIMIT ?2",
    };
    const bool needless =
        (search->stage == STACKS || search->stage == SAMPLES) && !g_hash_table_size(search->frames);
    int count = 0;
    TRACE_ROWS (row, model->trace, queries[search->stage], search->latest_read,
                needless ? 0 : PAGE_ROWS, model->loop.id) {
        search->latest_read = MAX(row_int(&row, 0), search->latest_read + 1);
        take_row(search, model, &row);
        count++;
    }
    return count == PAGE_ROWS;
}

static int earliest_first(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void sort_matches(GArray *matches) {
    g_array_sort(matches, earliest_first);
    uint64_t *times = (void *)matches->data;
    guint kept = 0;
    for (guint i = 0; i < matches->len; i++) {
        if (!kept || times[i] != times[kept - 1])
            times[kept++] = times[i];
    }
    g_array_set_size(matches, kept);
}

bool search_work(struct search *search, const struct model *model, uint64_t deadline_ns) {
    if (search->edition != model->edition) {
        search->edition = model->edition;
        search->stage = FRAMES;
        search->latest_read = 0;
        g_hash_table_remove_all(search->frames);
        g_hash_table_remove_all(search->stacks);
        g_array_set_size(search->times, 0);
    }
    while (search->stage != DONE && monotonic_ns() < deadline_ns) {
        if (read_page(search, model))
            continue;
        search->latest_read = 0;
        if (++search->stage == DONE)
            sort_matches(search->times);
    }
    return search->stage != DONE;
}

bool search_step(const struct search *search, struct model *model, int direction) {
    const GArray *times = search->times;
    if (!times->len) {
        size_t loops;
        trace_loops(model->trace, &loops);
        model_say(model, "no stall or sample%s matches '%s'", loops > 1 ? " of this loop" : "",
                  search->query);
        return false;
    }
    const struct window now = subject_focus(&model->subject);
    const bool past_own = direction > 0 && model->subject.target.kind != TARGET_QUIET;
    const guint index = count_below(times, 0, past_own ? now.to_ns : now.from_ns);
    const guint match = (index + (direction < 0 ? times->len - 1 : 0)) % times->len;
    const bool found = model_select_time(model, g_array_index(times, uint64_t, match));
    if (found)
        model_say(model, "match %s of %s for '%s'", format_count(match + 1).text,
                  format_count(times->len).text, search->query);
    return found;
}
