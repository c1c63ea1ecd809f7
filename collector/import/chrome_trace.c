#include "collector/import/chrome_trace.h"

#include "common/units.h"

#include <math.h>
#include <string.h>

// A process that shows a page, with the address that it showed last.
struct page {
    char *url;
    bool is_main_frame;
    uint64_t since_ns;
};

static void free_page(void *data) {
    struct page *page = data;
    g_free(page->url);
    g_free(page);
}

static void free_thread(void *data) {
    struct page_thread *thread = data;
    g_free(thread->name);
    g_free(thread->url);
    g_array_unref(thread->slices);
    g_array_unref(thread->profiles);
    g_free(thread);
}

static void free_profile(void *profile) {
    cpu_profile_close(profile);
}

// A direct hash would use only the tid, which need not differ between processes.
static guint hash_thread_id(const void *id) {
    return (guint)(GPOINTER_TO_SIZE(id) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

struct chrome_trace *chrome_trace_open() {
    struct chrome_trace *trace = g_new0(struct chrome_trace, 1);
    trace->functions = page_functions_open();
    trace->threads = g_ptr_array_new();
    trace->threads_by_id = g_hash_table_new_full(hash_thread_id, nullptr, nullptr, free_thread);
    trace->pages_by_pid = g_hash_table_new_full(nullptr, nullptr, nullptr, free_page);
    trace->profiles_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_profile);
    trace->types_by_name = slice_types_by_name();
    return trace;
}

void chrome_trace_close(struct chrome_trace *trace) {
    if (!trace)
        return;
    page_functions_close(trace->functions);
    g_ptr_array_unref(trace->threads);
    g_hash_table_unref(trace->threads_by_id);
    g_hash_table_unref(trace->pages_by_pid);
    g_hash_table_unref(trace->profiles_by_id);
    g_hash_table_unref(trace->types_by_name);
    g_free(trace);
}

static const char *text(const struct chrome_event *event, enum chrome_text field) {
    return event->texts[field]->str;
}

static int32_t whole(const struct chrome_event *event, enum chrome_number field,
                     int32_t otherwise) {
    const double number = event->numbers[field];
    return number >= 0 && number <= INT32_MAX ? (int32_t)number : otherwise;
}

// False for a time that is absent, or past what a loop's state can hold.
static bool read_ns(const struct chrome_event *event, enum chrome_number field, uint64_t *ns) {
    const double us = event->numbers[field];
    if (!(us >= 0 && us < 2.2e15))
        return false;
    *ns = (uint64_t)us * NS_PER_US + (uint64_t)lround((us - floor(us)) * NS_PER_US);
    return true;
}

static struct page_thread *thread_of(struct chrome_trace *trace, const struct chrome_event *event) {
    const int32_t pid = whole(event, NUMBER_PID, 0), tid = whole(event, NUMBER_TID, 0);
    void *id = GSIZE_TO_POINTER((uint64_t)pid << 32 | (uint64_t)tid);
    struct page_thread *thread = g_hash_table_lookup(trace->threads_by_id, id);
    if (thread)
        return thread;
    thread = g_new0(struct page_thread, 1);
    thread->pid = pid;
    thread->tid = tid;
    thread->slices = g_array_new(false, false, sizeof(struct slice));
    thread->profiles = g_array_new(false, false, sizeof(struct thread_profile));
    g_hash_table_insert(trace->threads_by_id, id, thread);
    return thread;
}

// ROLE_THREAD for the threads of the browser's own machinery.
static enum role role_of(const char *thread_name) {
    if (g_str_equal(thread_name, "CrRendererMain") ||
        g_str_equal(thread_name, "Chrome_InProcRendererThread"))
        return ROLE_MAIN;
    const bool is_worker = strstr(thread_name, "Worker thread") || strstr(thread_name, "Worklet");
    return is_worker ? ROLE_WORKER : ROLE_THREAD;
}

static void note_page(struct chrome_trace *trace, int32_t pid, const char *url, bool is_main_frame,
                      uint64_t time_ns) {
    struct page *page = g_hash_table_lookup(trace->pages_by_pid, GINT_TO_POINTER(pid));
    if (page && (page->is_main_frame == is_main_frame ? page->since_ns > time_ns : !is_main_frame))
        return;
    page = g_new(struct page, 1);
    *page = (struct page){page_url(url ? url : ""), is_main_frame, time_ns};
    g_hash_table_insert(trace->pages_by_pid, GINT_TO_POINTER(pid), page);
}

static void add_page_event(struct chrome_trace *trace, struct page_thread *thread,
                           const struct chrome_event *event, uint64_t time_ns) {
    const char *name = text(event, TEXT_NAME), *url = text(event, TEXT_URL);
    if (g_str_equal(name, "CommitLoad")) {
        note_page(trace, thread->pid, url, whole(event, NUMBER_IS_MAIN_FRAME, 0), time_ns);
    } else if (g_str_equal(name, "FrameCommittedInBrowser")) {
        note_page(trace, whole(event, NUMBER_FRAME_PID, -1), url, !*text(event, TEXT_PARENT_FRAME),
                  time_ns);
    } else if (g_str_equal(name, "TracingSessionIdForWorker")) {
        g_free(thread->url);
        thread->url = page_url(url);
    } else if (g_str_equal(name, "TracingStartedInBrowser")) {
        for (guint i = 0; i < event->items->len; i++) {
            const struct chrome_item *frame = &g_array_index(event->items, struct chrome_item, i);
            note_page(trace, frame->numbers[ITEM_ID], frame->texts[ITEM_URL],
                      !frame->texts[ITEM_PARENT_FRAME], time_ns);
        }
    }
}

// A profile begins on the thread that it samples; its chunks come from the profiler's own.
static void add_profile_event(struct chrome_trace *trace, struct page_thread *thread,
                              const struct chrome_event *event, uint64_t time_ns) {
    g_autofree char *id = g_strdup_printf("%d %s", thread->pid, text(event, TEXT_ID));
    struct cpu_profile *profile = g_hash_table_lookup(trace->profiles_by_id, id);
    if (!profile) {
        profile = cpu_profile_open();
        g_hash_table_insert(trace->profiles_by_id, g_steal_pointer(&id), profile);
    }
    if (g_str_equal(text(event, TEXT_NAME), "ProfileChunk")) {
        cpu_profile_add_chunk(profile, event, trace->functions);
    } else if (g_str_equal(text(event, TEXT_NAME), "Profile") && cpu_profile_claim(profile)) {
        struct thread_profile begun = {profile, time_ns};
        read_ns(event, NUMBER_PROFILE_START_US, &begun.start_ns);
        g_array_append_val(thread->profiles, begun);
    }
}

static uint32_t slice_value(struct chrome_trace *trace, const struct slice *slice,
                            const struct chrome_event *event) {
    const enum slice_role role = slice_type_of(slice)->role;
    if (slice->is_end || role == SLICE_MICROTASKS)
        return (uint32_t)whole(event, NUMBER_JOBS, -1);
    if (role == SLICE_TASK)
        return (uint32_t)whole(event, NUMBER_CPU_US, -1);
    if (role == SLICE_SCRIPT)
        return page_function_index(trace->functions, text(event, TEXT_FUNCTION),
                                   text(event, TEXT_URL), whole(event, NUMBER_LINE, 0));
    if (role == SLICE_TRIGGER && *text(event, TEXT_TYPE))
        return page_function_index(trace->functions, text(event, TEXT_TYPE), nullptr, 0);
    return NO_FUNCTION;
}

// `phase` is the format's: X for a whole slice, or B and E for its two ends.
static void add_slice(struct chrome_trace *trace, struct page_thread *thread,
                      const struct chrome_event *event, char phase, uint64_t time_ns) {
    const void *type = g_hash_table_lookup(trace->types_by_name, text(event, TEXT_NAME));
    struct slice slice = {time_ns, SLICE_UNFINISHED, .type = (uint8_t)GPOINTER_TO_UINT(type),
                          .is_end = phase == 'E'};
    uint64_t duration_ns;
    if (phase == 'X' && read_ns(event, NUMBER_DURATION_US, &duration_ns)) {
        slice.end_ns = time_ns + duration_ns;
        thread->last_seen_ns = MAX(thread->last_seen_ns, slice.end_ns);
    }
    if (thread->role == ROLE_THREAD || (phase == 'X' && slice.type == SLICE_TYPE_OTHER))
        return;
    slice.value = slice_value(trace, &slice, event);
    g_array_append_val(thread->slices, slice);
    const enum slice_role role = slice_type_of(&slice)->role;
    thread->has_tasks |= role == SLICE_TASK;
    thread->has_page_work |= role == SLICE_SCRIPT || role == SLICE_WORK;
}

void chrome_trace_add(void *context, const struct chrome_event *event) {
    struct chrome_trace *trace = context;
    const char phase = *text(event, TEXT_PHASE);
    if (!phase)
        return;
    trace->event_count++;
    struct page_thread *thread = thread_of(trace, event);
    uint64_t time_ns;
    if (phase == 'M' && g_str_equal(text(event, TEXT_NAME), "thread_name")) {
        g_free(thread->name);
        thread->name = g_strdup(text(event, TEXT_LABEL));
        thread->role = role_of(thread->name);
    }
    if (phase == 'M' || !read_ns(event, NUMBER_TIME_US, &time_ns))
        return;
    if (!trace->has_v8_events)
        trace->has_v8_events = strstr(text(event, TEXT_CATEGORY), "v8.execute") ||
                               g_str_equal(text(event, TEXT_NAME), "RunMicrotasks");
    if (*text(event, TEXT_URL) || event->items->len)
        add_page_event(trace, thread, event, time_ns);
    if (phase == 'P')
        add_profile_event(trace, thread, event, time_ns);
    // Other kinds may carry a time that is not the thread's present: a mark's, a request's.
    if (strchr("XBEIi", phase))
        thread->last_seen_ns = MAX(thread->last_seen_ns, time_ns);
    if (strchr("XBE", phase))
        add_slice(trace, thread, event, phase, time_ns);
}

static int compare_profiles(const void *first, const void *second) {
    const struct thread_profile *a = first, *b = second;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int compare_threads(const void *first, const void *second) {
    const struct page_thread *a = *(void *const *)first, *b = *(void *const *)second;
    if (a->pid != b->pid)
        return a->pid - b->pid;
    return a->role != b->role ? (int)a->role - (int)b->role : a->tid - b->tid;
}

// A spare renderer, which shows no page, runs tasks too.
static bool runs_a_page(const struct page_thread *thread, const struct page *page) {
    return thread->role != ROLE_THREAD && thread->slices->len &&
           (thread->has_page_work || (thread->name && page));
}

void chrome_trace_settle(struct chrome_trace *trace) {
    trace->start_ns = UINT64_MAX;
    GHashTableIter each;
    g_hash_table_iter_init(&each, trace->threads_by_id);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);) {
        struct page_thread *thread = value;
        const struct page *page =
            g_hash_table_lookup(trace->pages_by_pid, GINT_TO_POINTER(thread->pid));
        settle_slices(thread->slices);
        if (!runs_a_page(thread, page))
            continue;
        if (page) {
            g_free(thread->url);
            thread->url = g_strdup(page->url);
        }
        g_array_sort(thread->profiles, compare_profiles);
        g_ptr_array_add(trace->threads, thread);
        trace->start_ns =
            MIN(trace->start_ns, g_array_index(thread->slices, struct slice, 0).start_ns);
        trace->end_ns = MAX(trace->end_ns, thread->last_seen_ns);
    }
    g_ptr_array_sort(trace->threads, compare_threads);
}
