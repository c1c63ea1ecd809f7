#include "viewer/stalls.h"

#include "schemas/names.h"

enum { MAX_STACK_FRAMES = 10000 };

#define FRAME_COLUMNS(f) f ".function, " f ".file, " f ".line, " f ".language, " f ".owner"
#define SELECT_STALLS                                                                              \
    "SELECT s.id, s.loop, iteration, s.start_ns, duration_ns, ongoing, phase, queue, callbacks, "  \
    "site, site_ns, nexttick_jobs, microtask_jobs, gc_pauses, s.gc_ns, cause, cpu_ns, wait_ns, "   \
    "d.gc_ns, descheduled_ns, share, stack, samples, wait_call, native_call, request, note, "      \
    "f.id, c.id, " FRAME_COLUMNS("f") ", " FRAME_COLUMNS(                                          \
        "c") ", crowd_callbacks, crowd_ns FROM stalls s "                                          \
             "LEFT JOIN diagnoses d ON d.stall = s.id LEFT JOIN frames f ON f.id = d.culprit "     \
             "LEFT JOIN frames c ON c.id = d.caller "
#define WITHIN_FILTER                                                                              \
    " AND s.start_ns + duration_ns >= ?2 AND s.start_ns <= ?3 AND (?4 OR phase != 'startup') "     \
    "ORDER BY s.start_ns DESC LIMIT ?5"

const char *stall_cause_name(uint32_t cause) {
    static const char *const names[] = {"cpu", "wait", "gc", "descheduled"};
    return cause < STALL_CAUSE_COUNT ? names[cause] : "unknown";
}

static struct source_frame frame_of_row(const struct row *row, int first) {
    return (struct source_frame){
        .function = row_text(row, first),
        .file = row_text(row, first + 1),
        .line = (int64_t)row_count(row, first + 2),
        .in_dependency = g_strcmp0(row_text(row, first + 4), "dependency") == 0,
        .native = g_strcmp0(row_text(row, first + 3), "native") == 0,
        .users = row_known(row, first + 4) && g_strcmp0(row_text(row, first + 4), "runtime") != 0,
    };
}

static struct stall stall_of_row(const struct row *row) {
    const double share = sqlite3_column_double(row->statement, 20);
    return (struct stall){
        .id = row_int(row, 0),
        .loop = row_int(row, 1),
        .iteration = row_count(row, 2),
        .start_ns = row_count(row, 3),
        .duration_ns = row_count(row, 4),
        .ongoing = row_int(row, 5),
        .phase = (enum phase)row_id(row, 6, phase_name, PHASE_COUNT, PHASE_OUTSIDE),
        .queue = (enum queue)row_id(row, 7, queue_name, QUEUE_COUNT, QUEUE_NONE),
        .queue_known = row_known(row, 7),
        .callbacks = row_count(row, 8),
        .site = row_known(row, 9) && row_count(row, 10) >= row_count(row, 4) / 2
                    ? (int32_t)(row_count(row, 9) % SITE_COUNT)
                    : -1,
        .site_ns = row_count(row, 10),
        .jobs = {[QUEUE_NEXTTICK] = row_count(row, 11), [QUEUE_MICROTASK] = row_count(row, 12)},
        .gc_pauses = row_count(row, 13),
        .gc_ns = row_count(row, 14),
        .cause = (enum stall_cause)row_id(row, 15, stall_cause_name, STALL_CAUSE_COUNT,
                                          STALL_CAUSE_UNKNOWN),
        .cause_ns = {row_count(row, 16), row_count(row, 17), row_count(row, 18),
                     row_count(row, 19)},
        .share = CLAMP(share, 0, 1),
        .stack = row_int(row, 21),
        .samples = row_count(row, 22),
        .wait_call = row_text(row, 23),
        .native_call = row_text(row, 24),
        .request = row_text(row, 25),
        .note = row_text(row, 26),
        .has_culprit = row_known(row, 27),
        .has_caller = row_known(row, 28),
        .culprit = frame_of_row(row, 29),
        .caller = frame_of_row(row, 34),
        .crowd_callbacks = row_count(row, 39),
        .crowd_ns = row_count(row, 40),
    };
}

static const char *query_of_filter(const struct stall_filter *filter) {
    if (filter->id)
        return SELECT_STALLS "WHERE s.id = ?1";
    if (filter->loop) // A loop's stalls do not overlap, so only one can reach into the range.
        return SELECT_STALLS "WHERE s.loop = ?1 AND s.start_ns >= ifnull((SELECT max(start_ns) "
                             "FROM stalls WHERE loop = ?1 AND start_ns < ?2), 0)" WITHIN_FILTER;
    return SELECT_STALLS "WHERE 1" WITHIN_FILTER;
}

static int by_start(const void *left, const void *right) {
    const struct stall *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

GArray *trace_stalls(struct trace *trace, struct stall_filter filter) {
    GArray *stalls = g_array_new(FALSE, FALSE, sizeof(struct stall));
    const int64_t to_ns = filter.to_ns ? (int64_t)MIN(filter.to_ns, INT64_MAX) : INT64_MAX;
    TRACE_ROWS (row, trace, query_of_filter(&filter), filter.id ? filter.id : filter.loop,
                (int64_t)filter.from_ns, to_ns, filter.with_startup,
                filter.latest ? (int64_t)filter.latest : -1) {
        const struct stall stall = stall_of_row(&row);
        if (trace_loop(trace, stall.loop)) // A growing file may have a loop that we have not read.
            g_array_append_val(stalls, stall);
    }
    g_array_sort(stalls, by_start);
    return stalls;
}

bool trace_stack_step(struct trace *trace, int64_t stack, struct source_frame *frame,
                      int64_t *parent) {
    TRACE_ROWS (
        row, trace,
        "SELECT s.parent, " FRAME_COLUMNS("f") " FROM stacks s "
                                               "JOIN frames f ON f.id = s.frame WHERE s.id = ?1",
        stack) {
        *frame = frame_of_row(&row, 1);
        *parent = row_int(&row, 0) < stack ? row_int(&row, 0) : 0; // Damage may make a cycle.
        return true;
    }
    return false;
}

GArray *trace_stack(struct trace *trace, int64_t stack) {
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    struct source_frame frame;
    while (stack > 0 && frames->len < MAX_STACK_FRAMES &&
           trace_stack_step(trace, stack, &frame, &stack))
        g_array_append_val(frames, frame);
    return frames;
}

bool frame_is_named(const struct source_frame *frame) {
    return frame->function && *frame->function && *frame->function != '(';
}

GArray *trace_source(struct trace *trace, const struct source_frame *frame, int radius) {
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct source_line));
    if (!frame->file || !frame->line)
        return lines;
    struct row row = trace_query(trace,
                                 "SELECT line, coalesce(text, '') FROM source_lines "
                                 "WHERE line BETWEEN ?1 AND ?2 AND file = ?3 ORDER BY line",
                                 (const int64_t[]){frame->line - radius, frame->line + radius, 0});
    for (row_bind_text(&row, 3, frame->file); row_next(&row);) {
        const struct source_line line = {row_int(&row, 0), row_text(&row, 1)};
        g_array_append_val(lines, line);
    }
    row_finish(&row);
    return lines;
}

// Equal strings of a trace are one string, so their addresses will do.
char *culprit_key(struct trace *trace, const struct stall *stall) {
    const struct source_frame *frame = &stall->culprit;
    if (stall->has_culprit) {
        return g_strdup_printf("%d %d %p %p %" G_GINT64_FORMAT, stall->phase, stall->queue,
                               (const void *)frame->function, (const void *)frame->file,
                               frame_is_named(frame) ? 0 : frame->line);
    }
    const struct site none = {};
    const struct site *site =
        stall->site < 0 ? &none : trace_site(trace, stall->loop, (uint32_t)stall->site);
    return g_strdup_printf("%d %d site %p %p %" G_GUINT64_FORMAT, stall->phase, stall->queue,
                           (const void *)site->kind, (const void *)site->module,
                           site->module_offset);
}

static int by_total(const void *left, const void *right) {
    const struct culprit_group *a = left, *b = right;
    return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

GArray *group_stalls(struct trace *trace, const GArray *stalls) {
    GArray *groups = g_array_new(FALSE, TRUE, sizeof(struct culprit_group));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < stalls->len; i++) {
        const struct stall *stall = &g_array_index(stalls, struct stall, i);
        char *key = culprit_key(trace, stall);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
        if (!number)
            number = g_array_set_size(groups, groups->len + 1)->len;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        struct culprit_group *group = &g_array_index(groups, struct culprit_group, number - 1);
        if (!group->worst || stall->duration_ns > group->worst->duration_ns)
            group->worst = stall;
        group->count++;
        group->total_ns += stall->duration_ns;
        group->ongoing |= stall->ongoing;
    }
    g_array_sort(groups, by_total);
    return groups;
}
