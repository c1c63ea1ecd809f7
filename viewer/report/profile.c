#include "viewer/report/profile.h"

#include "schemas/names.h"

enum { MAX_DEPTH = 2048 };

// One function in one place.
struct tally {
    struct profile_entry entry;
    uint64_t visit; // The stack that last added to total_ns, so that recursion counts once.
    GHashTable *lines_ns, *calls_ns;
};

struct node {
    int64_t id, parent_id;
    struct source_frame frame;
};

struct profiler {
    struct trace *trace;
    GHashTable *nodes;
    GHashTable *tallies[PHASE_COUNT][QUEUE_COUNT];
    uint64_t sampled_ns[PHASE_COUNT][QUEUE_COUNT], visit;
};

static int64_t identifying_line(const struct source_frame *frame) {
    return frame_is_named(frame) ? 0 : frame->line;
}

// Equal strings of a trace are one string, so their addresses will do.
static guint hash_function(const void *key) {
    const struct source_frame *frame = key;
    return g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file) +
           (guint)identifying_line(frame);
}

static gboolean same_function(const void *left, const void *right) {
    const struct source_frame *a = left, *b = right;
    return a->function == b->function && a->file == b->file &&
           identifying_line(a) == identifying_line(b);
}

static void free_tally(void *data) {
    struct tally *tally = data;
    g_hash_table_destroy(tally->lines_ns);
    g_hash_table_destroy(tally->calls_ns);
    g_free(tally);
}

static struct tally *find_tally(GHashTable *tallies, const struct source_frame *frame) {
    struct tally *tally = g_hash_table_lookup(tallies, frame);
    if (tally)
        return tally;
    tally = g_new(struct tally, 1);
    *tally = (struct tally){.entry.frame = *frame,
                            .lines_ns = g_hash_table_new(nullptr, nullptr),
                            .calls_ns = g_hash_table_new(nullptr, nullptr)};
    g_hash_table_insert(tallies, &tally->entry.frame, tally);
    return tally;
}

static const struct node *find_node(struct profiler *profiler, int64_t id) {
    struct node *node = g_hash_table_lookup(profiler->nodes, &id);
    if (node || id <= 0)
        return node;
    node = g_new0(struct node, 1);
    node->id = id;
    trace_stack_step(profiler->trace, id, &node->frame, &node->parent_id);
    g_hash_table_insert(profiler->nodes, &node->id, node);
    return node;
}

static uint64_t add_weight(GHashTable *weights, const void *key, uint64_t ns) {
    const uint64_t sum_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(weights, key)) + ns;
    g_hash_table_insert(weights, (void *)key, GSIZE_TO_POINTER(sum_ns));
    return sum_ns;
}

static void add_own_time(struct tally *tally, int64_t line, const char *call, uint64_t ns) {
    struct profile_entry *entry = &tally->entry;
    entry->self_ns += ns;
    if (add_weight(tally->lines_ns, GSIZE_TO_POINTER(line), ns) >=
        add_weight(tally->lines_ns, GSIZE_TO_POINTER(entry->frame.line), 0))
        entry->frame.line = line;
    if (add_weight(tally->calls_ns, call, ns) >= add_weight(tally->calls_ns, entry->native_call, 0))
        entry->native_call = call;
}

// The innermost frame of the user's; in a stack with none, the innermost with a script.
static size_t find_owner(const struct source_frame **frames, size_t depth) {
    for (size_t i = 0; i < depth; i++) {
        if (frames[i]->users)
            return i;
    }
    for (size_t i = 0; i < depth; i++) {
        if (!frames[i]->native && frames[i]->file)
            return i;
    }
    return 0;
}

static void add_stack(struct profiler *profiler, GHashTable *tallies, int64_t stack, bool in_gc,
                      uint64_t ns) {
    static const struct source_frame unknown = {.function = "(unknown)"};
    static const struct source_frame collection = {.function = "(garbage collection)"};
    const struct source_frame *frames[MAX_DEPTH];
    size_t depth = 0;
    for (const struct node *node = in_gc ? nullptr : find_node(profiler, stack);
         node && depth < MAX_DEPTH; node = find_node(profiler, node->parent_id))
        frames[depth++] = &node->frame;
    if (!depth)
        frames[depth++] = in_gc ? &collection : &unknown;
    const size_t owner = find_owner(frames, depth);
    add_own_time(
        find_tally(tallies, frames[owner]), frames[owner]->line,
        owner && frames[owner]->users ? call_as_written(frames[owner - 1]->function) : nullptr, ns);
    profiler->visit++;
    for (size_t i = owner; i < depth; i++) {
        struct tally *tally = find_tally(tallies, frames[i]);
        tally->entry.total_ns += tally->visit == profiler->visit ? 0 : ns;
        tally->visit = profiler->visit;
    }
}

static void read_samples(struct profiler *profiler, int64_t scope) {
    TRACE_ROWS (row, profiler->trace,
                "SELECT phase, queue, stack, cause IS 'gc', total(weight_ns) FROM samples "
                "WHERE" IN_SCOPE "GROUP BY 3, 1, 2, 4",
                scope) {
        const int phase = row_id(&row, 0, phase_name, PHASE_COUNT, PHASE_OUTSIDE);
        const int queue = row_id(&row, 1, queue_name, QUEUE_COUNT, QUEUE_NONE);
        GHashTable **tallies = &profiler->tallies[phase][queue];
        if (!*tallies)
            *tallies = g_hash_table_new_full(hash_function, same_function, nullptr, free_tally);
        profiler->sampled_ns[phase][queue] += row_count(&row, 4);
        add_stack(profiler, *tallies, row_int(&row, 2), row_int(&row, 3), row_count(&row, 4));
    }
}

static int by_own_time(const void *left, const void *right) {
    const struct profile_entry *a = left, *b = right;
    if (a->self_ns != b->self_ns)
        return a->self_ns < b->self_ns ? 1 : -1;
    return g_strcmp0(a->frame.function, b->frame.function);
}

static GArray *rank_functions(GHashTable *tallies) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));
    GHashTableIter each;
    g_hash_table_iter_init(&each, tallies);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);) {
        struct tally *tally = value;
        if (add_weight(tally->calls_ns, tally->entry.native_call, 0) < tally->entry.self_ns / 2)
            tally->entry.native_call = nullptr;
        if (tally->entry.self_ns)
            g_array_append_val(entries, tally->entry);
    }
    g_array_sort(entries, by_own_time);
    return entries;
}

static int by_sampled_time(const void *left, const void *right) {
    const struct profile_place *a = left, *b = right;
    return (a->sampled_ns < b->sampled_ns) - (a->sampled_ns > b->sampled_ns);
}

static void clear_place(void *place) {
    g_array_unref(((struct profile_place *)place)->entries);
}

GArray *profile_gather(const struct findings *findings) {
    g_autoptr(GHashTable) nodes =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free);
    struct profiler profiler = {.trace = findings->trace, .nodes = nodes};
    read_samples(&profiler, findings->scope);
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct profile_place));
    g_array_set_clear_func(places, clear_place);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
            g_autoptr(GHashTable) tallies = profiler.tallies[phase][queue];
            if (!tallies)
                continue;
            const struct profile_place place = {phase, queue, profiler.sampled_ns[phase][queue],
                                                rank_functions(tallies)};
            g_array_append_val(places, place);
        }
    }
    g_array_sort(places, by_sampled_time);
    return places;
}
