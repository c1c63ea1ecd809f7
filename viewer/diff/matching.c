// Finds the same function in two runs, though its line, its folder or its script's name changed.
#include "viewer/diff/comparison.h"
#include "viewer/wording.h"

// From the surest down. Each pairs only what those before it have left.
enum clue {
    SAME_FILE_AND_TEXT,
    SAME_FILE,
    SAME_FILE_NAME_AND_TEXT,
    SAME_FILE_NAME,
    SAME_TEXT,
    BOTH_THE_SCRIPT,
    SAME_PHASE_AND_QUEUE, // Only where no function is known.
    CLUE_COUNT
};

static char *line_text(struct trace *trace, const struct source_frame *frame) {
    g_autoptr(GArray) lines = trace_source(trace, frame, 0);
    return lines->len ? g_strstrip(g_strdup(g_array_index(lines, struct source_line, 0).text))
                      : nullptr;
}

// NULL if the clue is not to be had.
static char *whereabouts(struct trace *trace, const struct stall *stall, enum clue clue) {
    const char *file = stall->culprit.file ? stall->culprit.file : "";
    const char *script = trace_loop(trace, stall->loop)->script;
    g_autofree char *file_name = g_path_get_basename(file);
    g_autofree char *script_name = g_path_get_basename(script ? script : "/");
    g_autofree char *text = line_text(trace, &stall->culprit);
    switch (clue) {
    case SAME_FILE_AND_TEXT:
        return text ? g_strconcat(file, "\n", text, nullptr) : nullptr;
    case SAME_FILE:
        return g_strdup(file);
    case SAME_FILE_NAME_AND_TEXT:
        return text ? g_strconcat(file_name, "\n", text, nullptr) : nullptr;
    case SAME_FILE_NAME:
        return g_steal_pointer(&file_name);
    case SAME_TEXT:
        return g_steal_pointer(&text);
    case BOTH_THE_SCRIPT:
        return strcmp(file_name, script_name) == 0 ? g_strdup("") : nullptr;
    default:
        return stall->has_culprit ? nullptr : place_label(stall->phase, stall->queue);
    }
}

// With no name to go by, the phase and the queue must agree as well.
static char *name_key(struct trace *trace, const struct stall *stall) {
    return stall->has_culprit && frame_is_named(&stall->culprit) ? g_strdup(stall->culprit.function)
                                                                 : stall_headline(trace, stall);
}

static int by_line(const void *left, const void *right) {
    const int64_t a = ((const struct suspect *)left)->worst->culprit.line;
    const int64_t b = ((const struct suspect *)right)->worst->culprit.line;
    return (a > b) - (a < b);
}

GArray *find_suspects(struct trace *trace, const GArray *stalls) {
    g_autoptr(GArray) groups = group_stalls(trace, stalls);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    GArray *suspects = g_array_new(FALSE, TRUE, sizeof(struct suspect));
    for (guint i = 0; i < groups->len; i++) {
        const struct culprit_group *group = &g_array_index(groups, struct culprit_group, i);
        const struct source_frame *frame = &group->worst->culprit;
        g_autofree char *name = name_key(trace, group->worst);
        char *key =
            g_strdup_printf("%s\n%s\n%" G_GINT64_FORMAT, name, frame->file ? frame->file : "",
                            frame_is_named(frame) ? 0 : frame->line);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (!number)
            number = g_array_set_size(suspects, suspects->len + 1)->len;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        struct suspect *suspect = &g_array_index(suspects, struct suspect, number - 1);
        if (!suspect->worst || group->worst->duration_ns > suspect->worst->duration_ns)
            suspect->worst = group->worst;
        suspect->count += group->count;
        suspect->total_ns += group->total_ns;
    }
    g_array_sort(suspects, by_line);
    return suspects;
}

static void free_list(void *list) {
    g_ptr_array_unref(list);
}

// Lists of the suspects still unmatched, by what the clue says of them.
static GHashTable *sort_by_clue(const struct run *run, enum clue clue) {
    GHashTable *lists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_list);
    for (guint i = 0; i < run->suspects->len; i++) {
        struct suspect *suspect = &g_array_index(run->suspects, struct suspect, i);
        g_autofree char *where =
            suspect->matched ? nullptr : whereabouts(run->trace, suspect->worst, clue);
        if (!where)
            continue;
        g_autofree char *name = name_key(run->trace, suspect->worst);
        g_autofree char *key =
            g_strconcat(clue == SAME_PHASE_AND_QUEUE ? "" : name, "\n", where, nullptr);
        if (!g_hash_table_contains(lists, key))
            g_hash_table_insert(lists, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(lists, key), suspect);
    }
    return lists;
}

// Several that look alike are paired in the order of their lines, if there are as many of each.
static void pair_by_clue(struct run runs[SIDE_COUNT], enum clue clue, GArray *pairings) {
    g_autoptr(GHashTable) before = sort_by_clue(&runs[BEFORE], clue);
    g_autoptr(GHashTable) after = sort_by_clue(&runs[AFTER], clue);
    GHashTableIter each;
    g_hash_table_iter_init(&each, before);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const GPtrArray *earlier = value, *later = g_hash_table_lookup(after, key);
        for (guint i = 0; later && later->len == earlier->len && i < later->len; i++) {
            struct suspect *first = earlier->pdata[i], *second = later->pdata[i];
            const struct pairing pairing = {.sides = {first, second}};
            g_array_append_val(pairings, pairing);
            first->matched = second->matched = true;
        }
    }
}

GArray *pair_suspects(struct run runs[SIDE_COUNT]) {
    GArray *pairings = g_array_new(FALSE, FALSE, sizeof(struct pairing));
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        pair_by_clue(runs, clue, pairings);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for (guint i = 0; i < runs[side].suspects->len; i++) {
            struct pairing lone = {};
            lone.sides[side] = &g_array_index(runs[side].suspects, struct suspect, i);
            if (!lone.sides[side]->matched)
                g_array_append_val(pairings, lone);
        }
    }
    return pairings;
}
