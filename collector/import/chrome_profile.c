#include "collector/import/chrome_profile.h"

#include "common/units.h"

struct chunk {
    double time_us;
    size_t start, end; // In `packed`.
};

struct cpu_profile {
    GHashTable *nodes; // By id; a value holds the parent above the function.
    // A sample takes about ten bytes of JSON, so a struct for each would outgrow the file. Its
    // three numbers are kept in seven bits to the byte.
    GString *packed;
    GArray *chunks;
    bool claimed;

    guint next_chunk;
    size_t at, end;
    int64_t time_ns, latest_ns;
};

struct cpu_profile *cpu_profile_open() {
    struct cpu_profile *profile = g_new0(struct cpu_profile, 1);
    profile->nodes = g_hash_table_new(nullptr, nullptr);
    profile->packed = g_string_new(nullptr);
    profile->chunks = g_array_new(false, false, sizeof(struct chunk));
    return profile;
}

void cpu_profile_close(struct cpu_profile *profile) {
    g_hash_table_unref(profile->nodes);
    g_string_free(profile->packed, true);
    g_array_unref(profile->chunks);
    g_free(profile);
}

bool cpu_profile_claim(struct cpu_profile *profile) {
    const bool is_first = !profile->claimed;
    profile->claimed = true;
    return is_first;
}

static void pack(GString *packed, int32_t number) {
    uint32_t rest = (uint32_t)number;
    for (; rest >= 0x80; rest >>= 7)
        g_string_append_c(packed, (char)(rest | 0x80));
    g_string_append_c(packed, (char)rest);
}

static int32_t unpack(struct cpu_profile *profile) {
    uint32_t number = 0;
    for (uint32_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = (uint8_t)profile->packed->str[profile->at++];
        number |= (byte & 0x7f) << shift;
    }
    return (int32_t)number;
}

static void add_node(struct cpu_profile *profile, const struct chrome_item *node,
                     struct page_functions *functions) {
    const int32_t line_from_0 = MIN(node->numbers[ITEM_LINE], INT32_MAX - 1);
    const uint32_t function = page_function_index(functions, node->texts[ITEM_FUNCTION],
                                                  node->texts[ITEM_URL], line_from_0 + 1);
    const uint64_t value = (uint64_t)(uint32_t)node->numbers[ITEM_PARENT] << 32 | function;
    if (node->numbers[ITEM_ID] >= 0)
        g_hash_table_insert(profile->nodes, GINT_TO_POINTER(node->numbers[ITEM_ID]),
                            GSIZE_TO_POINTER(value));
}

void cpu_profile_add_chunk(struct cpu_profile *profile, const struct chrome_event *chunk,
                           struct page_functions *functions) {
    for (guint i = 0; i < chunk->items->len; i++)
        add_node(profile, &g_array_index(chunk->items, struct chrome_item, i), functions);
    struct chunk added = {chunk->numbers[NUMBER_TIME_US], profile->packed->len};
    for (guint i = 0; i < chunk->lists[LIST_DELTAS_US]->len; i++) {
        for (int list = 0; list < LIST_COUNT; list++) {
            const GArray *numbers = chunk->lists[list];
            pack(profile->packed, i < numbers->len ? g_array_index(numbers, int32_t, i) : 0);
        }
    }
    added.end = profile->packed->len;
    if (added.end > added.start)
        g_array_append_val(profile->chunks, added);
}

static int compare_chunks(const void *first, const void *second) {
    const struct chunk *a = first, *b = second;
    return (a->time_us > b->time_us) - (a->time_us < b->time_us);
}

void cpu_profile_rewind(struct cpu_profile *profile, uint64_t start_ns) {
    g_array_sort(profile->chunks, compare_chunks);
    profile->next_chunk = 0;
    profile->at = profile->end = 0;
    profile->time_ns = profile->latest_ns = (int64_t)start_ns;
}

bool cpu_profile_next(struct cpu_profile *profile, struct profile_sample *sample) {
    if (profile->at == profile->end) {
        if (profile->next_chunk == profile->chunks->len)
            return false;
        const struct chunk *chunk =
            &g_array_index(profile->chunks, struct chunk, profile->next_chunk++);
        profile->at = chunk->start;
        profile->end = chunk->end;
    }
    sample->node = unpack(profile);
    // V8 writes some samples a little out of order, with a negative step.
    const int64_t step_ns = unpack(profile) * (int64_t)NS_PER_US;
    profile->time_ns = CLAMP(profile->time_ns + step_ns, 0, INT64_MAX / 2);
    profile->latest_ns = MAX(profile->latest_ns, profile->time_ns);
    sample->time_ns = (uint64_t)profile->latest_ns;
    sample->line = unpack(profile);
    return true;
}

bool cpu_profile_node(const struct cpu_profile *profile, int32_t id, struct profile_node *node) {
    void *value;
    if (!g_hash_table_lookup_extended(profile->nodes, GINT_TO_POINTER(id), nullptr, &value))
        return false;
    *node = (struct profile_node){(int32_t)(GPOINTER_TO_SIZE(value) >> 32),
                                  (uint32_t)GPOINTER_TO_SIZE(value)};
    return true;
}
