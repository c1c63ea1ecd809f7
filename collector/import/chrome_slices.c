#include "collector/import/chrome_slices.h"

static const struct slice_type types[] = {
    [SLICE_TYPE_OTHER] = {"", nullptr, SLICE_OTHER},
    {"RunTask", nullptr, SLICE_TASK},
    {"ThreadControllerImpl::RunTask", nullptr, SLICE_TASK},
    {"ThreadControllerImpl::DoWork", nullptr, SLICE_TASK},
    {"TaskQueueManager::ProcessTaskFromWorkQueue", nullptr, SLICE_TASK},

    {"TimerFire", "timer", SLICE_TRIGGER, PHASE_TASK},
    {"EventDispatch", "event", SLICE_TRIGGER, PHASE_TASK},
    {"FireAnimationFrame", "animation frame", SLICE_TRIGGER, PHASE_ANIMATION},
    {"FireIdleCallback", "idle callback", SLICE_TRIGGER, PHASE_TASK},
    {"RunPostTaskCallback", "postTask", SLICE_TRIGGER, PHASE_TASK},
    {"HandlePostMessage", "message", SLICE_TRIGGER, PHASE_TASK},
    {"XHRReadyStateChange", "XMLHttpRequest", SLICE_TRIGGER, PHASE_TASK},
    {"XHRLoad", "XMLHttpRequest", SLICE_TRIGGER, PHASE_TASK},

    {"FunctionCall", "(anonymous)", SLICE_SCRIPT, PHASE_TASK},
    {"EvaluateScript", "(script)", SLICE_SCRIPT, PHASE_TASK},
    {"v8.evaluateModule", "(module)", SLICE_SCRIPT, PHASE_TASK},

    {"ParseHTML", "Parse HTML", SLICE_WORK, PHASE_TASK},
    {"ParseAuthorStyleSheet", "Parse stylesheet", SLICE_WORK, PHASE_TASK},
    {"CpuProfiler::StartProfiling", "Profiling overhead", SLICE_WORK, PHASE_TASK},
    {"UpdateLayoutTree", "Recalculate style", SLICE_WORK, PHASE_STYLE},
    {"RecalculateStyles", "Recalculate style", SLICE_WORK, PHASE_STYLE},
    {"Layout", "Layout", SLICE_WORK, PHASE_LAYOUT},
    {"PrePaint", "Pre-paint", SLICE_WORK, PHASE_PAINT},
    {"UpdateLayerTree", "Pre-paint", SLICE_WORK, PHASE_PAINT},
    {"Paint", "Paint", SLICE_WORK, PHASE_PAINT},
    {"Layerize", "Layerize", SLICE_WORK, PHASE_PAINT},
    {"Commit", "Commit", SLICE_WORK, PHASE_PAINT},
    {"CompositeLayers", "Commit", SLICE_WORK, PHASE_PAINT},

    {"RunMicrotasks", nullptr, SLICE_MICROTASKS},

    {"MinorGC", nullptr, SLICE_GC, .gc_kind = GC_MINOR},
    {"MajorGC", nullptr, SLICE_GC, .gc_kind = GC_MAJOR},
    {"V8.GCIncrementalMarking", nullptr, SLICE_GC, .gc_kind = GC_INCREMENTAL},
};

const struct slice_type *slice_type_of(const struct slice *slice) {
    return &types[slice->type];
}

GHashTable *slice_types_by_name() {
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < G_N_ELEMENTS(types); i++)
        g_hash_table_insert(by_name, (void *)types[i].name, GUINT_TO_POINTER(i));
    return by_name;
}

static int by_start(const void *first, const void *second) {
    const struct slice *a = first, *b = second;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

// Times are whole microseconds, so a short slice often fills the one around it.
static int outer_first(const void *first, const void *second) {
    const struct slice *a = first, *b = second;
    if (a->start_ns != b->start_ns)
        return by_start(a, b);
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    return (int)slice_type_of(a)->role - (int)slice_type_of(b)->role;
}

// An end need not repeat the name of what it ends: the latest beginning that is still open.
static void pair_ends(GArray *slices) {
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (guint i = 0; i < slices->len; i++) {
        struct slice *slice = &g_array_index(slices, struct slice, i);
        if (slice->is_end && open->len) {
            struct slice *begun = g_ptr_array_steal_index(open, open->len - 1);
            begun->end_ns = slice->start_ns;
            if (slice_type_of(begun)->role == SLICE_MICROTASKS && slice->value != SLICE_NO_VALUE)
                begun->value = slice->value;
        } else if (!slice->is_end && slice->end_ns == SLICE_UNFINISHED) {
            g_ptr_array_add(open, slice);
        }
    }
}

// A task that never ended, but that another follows, has only lost its end.
static void drop_abandoned_tasks(GArray *slices) {
    bool followed[G_N_ELEMENTS(types)] = {};
    for (guint i = slices->len; i-- > 0;) {
        struct slice *slice = &g_array_index(slices, struct slice, i);
        if (slice->is_end || slice_type_of(slice)->role != SLICE_TASK)
            continue;
        if (slice->end_ns == SLICE_UNFINISHED && followed[slice->type])
            slice->type = SLICE_TYPE_OTHER;
        else
            followed[slice->type] = true;
    }
}

void settle_slices(GArray *slices) {
    g_array_sort(slices, by_start); // Stable, so events at one time stay in the file's order.
    pair_ends(slices);
    drop_abandoned_tasks(slices);
    guint kept = 0;
    for (guint i = 0; i < slices->len; i++) {
        const struct slice slice = g_array_index(slices, struct slice, i);
        if (!slice.is_end && slice.type != SLICE_TYPE_OTHER)
            g_array_index(slices, struct slice, kept++) = slice;
    }
    g_array_set_size(slices, kept);
    g_array_sort(slices, outer_first);
}
