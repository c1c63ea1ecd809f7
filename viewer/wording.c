#include "viewer/wording.h"

#include "common/units.h"
#include "schemas/names.h"

// From here up, a stall is many small things and not one long one.
enum { STARVING_JOBS = 1000, STARVING_CALLBACKS = 100 };

const char *queue_label(enum queue queue) {
    return queue == QUEUE_NEXTTICK ? "nextTick" : queue_name(queue);
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

char *loop_label(const struct loop *loop) {
    GString *text = g_string_new(nullptr);
    if (loop->role != ROLE_MAIN)
        g_string_printf(text, "%s %" G_GINT64_FORMAT " of ", role_name(loop->role), loop->tid);
    g_string_append(text, base_name(loop->program));
    if (loop->script && *loop->script)
        g_string_append_printf(text, " %s", base_name(loop->script));
    return g_string_free(text, FALSE);
}

// A C++ name without its parameters, and no more than its last class. A lambda is named after
// the function around it.
static char *short_symbol(const char *symbol) {
    g_autoptr(GString) name = g_string_new(symbol);
    g_string_replace(name, "(anonymous namespace)::", "", 0);
    g_string_truncate(name, MAX(strcspn(name->str, "(<"), 1));
    const char *lambda = strstr(name->str, "::{lambda");
    if (lambda)
        g_string_truncate(name, (size_t)(lambda - name->str));
    const char *last = g_strrstr(name->str, "::");
    const char *before = last ? g_strrstr_len(name->str, last - name->str, "::") : nullptr;
    return g_strdup(before ? before + 2 : name->str);
}

static char *site_function(const struct site *site) {
    if (site->function && *site->function)
        return strstr(site->function, "::") ? short_symbol(site->function)
                                            : g_strdup(site->function);
    if (site->module && *site->module)
        return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", base_name(site->module),
                               site->module_offset);
    return nullptr;
}

char *site_label(const struct site *site) {
    g_autofree char *function = site_function(site);
    if (function && g_strcmp0(site->kind, callback_kind_name(CALLBACK_BROWSER)) == 0)
        return g_steal_pointer(&function);
    return g_strconcat(site->kind ? site->kind : "unknown", " callback", function ? " " : nullptr,
                       function, nullptr);
}

char *span_label(struct trace *trace, int64_t loop, const struct span *span) {
    switch (span->type) {
    case SPAN_PHASE:
        return g_strdup(phase_name(span->detail));
    case SPAN_WAIT:
        return g_strdup("wait for I/O");
    case SPAN_CALLBACK:
        return site_label(trace_site(trace, loop, span->detail));
    case SPAN_DRAIN:
        return g_strconcat(queue_label((enum queue)span->detail), " drain", nullptr);
    case SPAN_GC:
        return g_strdelimit(g_strconcat("GC, ", gc_kind_name(span->detail), nullptr), "_", ' ');
    case SPAN_NESTED_RUN:
        break;
    }
    return g_strdup("nested loop");
}

static char *wait_remark(const struct span *span) {
    GString *text = g_string_new("no timeout");
    if (span->value >= 0)
        g_string_printf(text, "timeout %s",
                        format_duration((uint64_t)span->value * NS_PER_MS).text);
    if (span->detail != WAIT_UNKNOWN)
        g_string_append_printf(text, ": %s", wait_reason_name(span->detail));
    if (span->count)
        g_string_append_printf(text, "; %s ready", format_count(span->count).text);
    return g_string_free(text, FALSE);
}

char *span_remark(const struct span *span) {
    if (span->type == SPAN_WAIT)
        return wait_remark(span);
    if (span->unfinished)
        return g_strdup("unfinished");
    if (span->type == SPAN_DRAIN && span->count)
        return g_strdup_printf("%s job%s", format_count(span->count).text, plural(span->count));
    if (span->type == SPAN_CALLBACK && span->count)
        return g_strdup_printf("%s short callbacks", format_count(span->count).text);
    if (span->type == SPAN_CALLBACK && span->value > 0)
        return g_strdup_printf("ran %s late",
                               format_duration((uint64_t)span->value * NS_PER_US).text);
    return nullptr;
}

const char *span_type_name(uint32_t type) {
    static const char *const names[] = {"phase", "wait", "callback", "drain", "gc", "nested_run"};
    return type < G_N_ELEMENTS(names) ? names[type] : "unknown";
}

const char *metric_label(enum metric metric) {
    static const char *const labels[METRIC_COUNT] = {"iteration busy", "timer lateness",
                                                     "pool wait"};
    return labels[metric];
}

const char *job_kind_label(uint32_t kind) {
    static const char *const names[] = {"work", "fs", "getaddrinfo", "getnameinfo", "random"};
    return kind < JOB_KIND_COUNT ? names[kind] : "unknown";
}

char *job_label(struct trace *trace, int64_t loop, enum job_kind kind, uint32_t detail) {
    if (kind == JOB_FS)
        return g_strconcat("fs ", fs_operation_name(detail), nullptr);
    g_autofree char *function =
        kind == JOB_WORK ? site_function(trace_site(trace, loop, detail)) : nullptr;
    if (function && g_str_has_prefix(function, "ThreadPoolWork::")) // Node's one door to the pool.
        return g_strdup("crypto, zlib or addon work");
    return g_strdup(function ? function : job_kind_label(kind));
}

const char *frame_label(const struct source_frame *frame) {
    if (frame->function && *frame->function)
        return frame->function;
    return frame->native ? "(unknown)" : "(anonymous)";
}

static const char *short_path(const char *path) {
    static const char packages[] = "node_modules/";
    const char *package = g_strrstr(path, packages);
    if (package)
        return package + strlen(packages);
    if (g_str_has_prefix(path, "node:"))
        return path;
    // Half of a project's files may be called index.js.
    const char *base = base_name(path);
    if (!g_str_has_prefix(base, "index.") || base - path < 2)
        return base;
    const char *slash = g_strrstr_len(path, base - path - 1, "/");
    return slash ? slash + 1 : path;
}

char *frame_place(const struct source_frame *frame) {
    if (!frame->file || !*frame->file)
        return nullptr;
    if (!frame->line)
        return g_strdup(short_path(frame->file));
    return g_strdup_printf("%s:%" G_GINT64_FORMAT, short_path(frame->file), frame->line);
}

char *stall_culprit_label(struct trace *trace, const struct stall *stall) {
    if (stall->has_culprit)
        return g_strdup(frame_label(&stall->culprit));
    if (stall->site >= 0)
        return site_label(trace_site(trace, stall->loop, (uint32_t)stall->site));
    return nullptr;
}

char *place_label(enum phase phase, enum queue queue) {
    return g_strconcat(phase_name(phase), queue == QUEUE_NONE ? nullptr : " > ", queue_label(queue),
                       nullptr);
}

char *stall_blame(const struct stall *stall) {
    g_autofree char *place =
        stall->has_culprit ? frame_place(&stall->culprit) : place_label(stall->phase, stall->queue);
    if (!stall->has_culprit || (place && !frame_is_named(&stall->culprit)))
        return g_steal_pointer(&place);
    return g_strconcat(frame_label(&stall->culprit), place ? " (" : nullptr, place, ")", nullptr);
}

char *stall_headline(struct trace *trace, const struct stall *stall) {
    g_autofree char *place = place_label(stall->phase, stall->queue);
    g_autofree char *culprit = stall_culprit_label(trace, stall);
    return g_strconcat(place, culprit ? " > " : nullptr, culprit, nullptr);
}

static void append_main_cause(GString *text, const struct stall *stall) {
    const char *call = stall->native_call;
    if (stall->cause == STALL_CPU) {
        g_string_append(text, "on CPU");
    } else if (stall->cause == STALL_WAIT) {
        g_string_append_printf(text, "waiting in %s",
                               stall->wait_call ? stall->wait_call : "the kernel");
    } else if (stall->cause == STALL_DESCHEDULED) {
        g_string_append(text, "descheduled: kept off the CPU, or stopped");
        call = nullptr;
    } else if (stall->gc_pauses) {
        g_string_append_printf(text, "%s of GC in %s pause%s", format_duration(stall->gc_ns).text,
                               format_count(stall->gc_pauses).text, plural(stall->gc_pauses));
    } else {
        g_string_append(text, "collecting garbage");
    }
    if (call)
        g_string_append_printf(text, " %s %s", stall->cause == STALL_CPU ? "in" : "under", call);
}

// Only where a second cause holds a tenth of the stall or more.
static void append_split(GString *text, const struct stall *stall) {
    static const char *const words[] = {"CPU", "waiting", "GC", "descheduled"};
    uint64_t total_ns = 0;
    for (int cause = 0; cause < STALL_CAUSE_COUNT; cause++)
        total_ns += stall->cause_ns[cause];
    g_autoptr(GString) split = g_string_new(nullptr);
    int parts = 0;
    for (int cause = 0; cause < STALL_CAUSE_COUNT; cause++) {
        if (stall->cause_ns[cause] && stall->cause_ns[cause] >= total_ns / 10)
            g_string_append_printf(split, "%s%s %s", parts++ ? ", " : "",
                                   format_share(stall->cause_ns[cause], total_ns).text,
                                   words[cause]);
    }
    if (parts > 1)
        g_string_append_printf(text, " (%s)", split->str);
}

char *stall_cause_text(const struct stall *stall) {
    const bool much_gc = stall->gc_pauses && stall->gc_ns >= stall->duration_ns / 10;
    if (stall->cause == STALL_CAUSE_UNKNOWN && !much_gc)
        return stall->native_call ? g_strconcat("in ", stall->native_call, nullptr) : nullptr;
    GString *text = g_string_new(stall->cause == STALL_CAUSE_UNKNOWN ? "including " : "");
    append_main_cause(text, stall);
    append_split(text, stall);
    return g_string_free(text, FALSE);
}

static struct figure format_many(uint64_t count) {
    struct figure figure = format_count(count);
    if (count >= 1000000)
        g_snprintf(figure.text, sizeof figure.text, "%.1f million", (double)count / 1e6);
    return figure;
}

static bool is_crowded(const struct stall *stall) {
    return stall->crowd_callbacks && stall->crowd_ns >= stall->duration_ns / 2;
}

enum starver stall_starver(const struct stall *stall) {
    if (stall->queue != QUEUE_NONE && stall->jobs[stall->queue] >= STARVING_JOBS)
        return STARVED_BY_QUEUE;
    if (is_crowded(stall) ||
        (stall->callbacks >= STARVING_CALLBACKS && stall->site_ns < stall->duration_ns / 4))
        return STARVED_BY_CALLBACKS;
    return STARVED_BY_NOTHING;
}

// Unless it was seen to queue, the culprit may be a job that other code queued many times. With
// under half of the stall, it may be one job among thousands of others.
static void append_queuer(GString *text, const struct stall *stall) {
    static const char *const queueing[] = {"nextTick", "queueMicrotask", "then", nullptr};
    const bool seen = stall->native_call && g_strv_contains(queueing, stall->native_call);
    if (!seen && stall->share < 0.5)
        return;
    g_autofree char *place =
        frame_is_named(&stall->culprit) ? nullptr : frame_place(&stall->culprit);
    g_string_append_printf(text, ": %s keeps queueing them%s",
                           place ? place : frame_label(&stall->culprit),
                           seen ? "" : ", or is the job that is queued");
}

char *stall_starvation(const struct stall *stall) {
    const enum starver starver = stall_starver(stall);
    const uint64_t ticks = stall->jobs[QUEUE_NEXTTICK], microtasks = stall->jobs[QUEUE_MICROTASK];
    if (starver == STARVED_BY_NOTHING)
        return nullptr;
    if (starver == STARVED_BY_CALLBACKS && is_crowded(stall))
        return g_strdup_printf(
            "%s short callbacks ran in the %s phase before the loop could look for I/O",
            format_many(stall->crowd_callbacks).text, phase_name(stall->phase));
    if (starver == STARVED_BY_CALLBACKS)
        return g_strdup_printf("%s short callbacks ran, mostly in the %s phase, before the loop "
                               "could look for I/O; the longest took %s",
                               format_many(stall->callbacks).text, phase_name(stall->phase),
                               format_duration(stall->site_ns).text);
    GString *text = g_string_new(nullptr);
    if (MIN(ticks, microtasks) >= STARVING_JOBS / 2)
        g_string_printf(text, "the nextTick and microtask queues ran %s and %s",
                        format_many(ticks).text, format_many(microtasks).text);
    else
        g_string_printf(text, "the %s queue ran %s",
                        queue_label(ticks > microtasks ? QUEUE_NEXTTICK : QUEUE_MICROTASK),
                        format_many(MAX(ticks, microtasks)).text);
    g_string_append(text, " jobs without returning to the loop");
    if (stall->has_culprit)
        append_queuer(text, stall);
    return g_string_free(text, FALSE);
}
