#include "collector/import/chrome_samples.h"

#include "common/units.h"

// Room is left for the frame of the browser's work, and for the mark of a cut.
enum { MAX_PROFILE_DEPTH = STACK_MAX_FRAMES - 2, SAMPLES_PER_JOB = 1 << 12 };
enum { MAX_KNOWN_NODES = 1 << 16 };

struct page_sampler {
    struct store *store;
    const struct chrome_trace *trace;
    const GArray *profiles;
    struct stack_table *table;

    guint profiles_begun;
    struct cpu_profile *profile; // NULL once there are no more samples.
    struct profile_sample next;
    GHashTable *known_nodes; // From a node's id to its struct known_node.

    GArray *samples; // Those from `task_start` on are of the present task.
    guint task_start;
    size_t profile_samples;
    const struct stack *last_scripts, *last_sampled;
    int64_t loop;
};

struct known_node {
    const struct stack *stack;
    int depth;
};

static void advance(struct page_sampler *sampler) {
    while (!sampler->profile || !cpu_profile_next(sampler->profile, &sampler->next)) {
        sampler->profile = nullptr;
        if (sampler->profiles_begun == sampler->profiles->len)
            return;
        const struct thread_profile *next =
            &g_array_index(sampler->profiles, struct thread_profile, sampler->profiles_begun++);
        sampler->profile = next->samples;
        cpu_profile_rewind(next->samples, next->start_ns);
        g_hash_table_remove_all(sampler->known_nodes);
    }
}

struct page_sampler *page_sampler_open(struct store *store, const struct chrome_trace *trace,
                                       const struct page_thread *thread) {
    struct page_sampler *sampler = g_new(struct page_sampler, 1);
    *sampler = (struct page_sampler){
        store,
        trace,
        thread->profiles,
        stack_table_new(),
        .known_nodes = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
        .samples = g_array_new(false, false, sizeof(struct sample)),
    };
    advance(sampler);
    return sampler;
}

static void store_samples(struct page_sampler *sampler) {
    for (guint at = 0; at < sampler->samples->len; at += SAMPLES_PER_JOB) {
        struct store_job *job = store_job_new(JOB_SUMMARY);
        job_add_samples(job, sampler->store, sampler->table, sampler->loop,
                        &g_array_index(sampler->samples, struct sample, at),
                        MIN(sampler->samples->len - at, SAMPLES_PER_JOB));
        store_submit(sampler->store, job);
    }
    g_array_set_size(sampler->samples, 0);
}

void page_sampler_close(struct page_sampler *sampler) {
    store_samples(sampler);
    g_array_unref(sampler->samples);
    g_hash_table_unref(sampler->known_nodes);
    stack_table_unref(sampler->table);
    g_free(sampler);
}

static const struct stack *push(struct page_sampler *sampler, const struct stack *caller,
                                const struct frame *frame) {
    return stack_table_push(sampler->table, caller, stack_table_frame(sampler->table, frame));
}

static const struct stack *push_call(struct page_sampler *sampler, const struct stack *scripts,
                                     const struct page_function *function) {
    const bool is_wasm =
        g_str_has_prefix(function->url, "wasm:") || g_str_has_suffix(function->url, ".wasm");
    const struct frame frame = {.function = *function->name ? function->name : "(anonymous)",
                                .file = function->url,
                                .line = is_wasm ? 0 : (uint32_t)function->line,
                                .function_start = (uint32_t)function->line,
                                .language = is_wasm ? LANGUAGE_WASM : LANGUAGE_JS,
                                .owner = script_owner(function->url)};
    return push(sampler, scripts, &frame);
}

const struct stack *page_sampler_call(struct page_sampler *sampler, const struct stack *scripts,
                                      const struct page_function *function) {
    int depth = 0;
    for (const struct stack *each = scripts; each; each = each->caller)
        depth++;
    return push_call(sampler, depth < MAX_PROFILE_DEPTH ? scripts : stack_table_cut(sampler->table),
                     function);
}

// V8's "(root)", "(program)", "(idle)" and "(garbage collector)" say that no script was running.
static bool is_placeholder(const struct page_function *function) {
    return !*function->url && *function->name == '(';
}

static struct known_node stack_of_node(struct page_sampler *sampler, int32_t id, int callees) {
    const struct known_node *known = g_hash_table_lookup(sampler->known_nodes, GINT_TO_POINTER(id));
    struct profile_node node;
    if (known || !cpu_profile_node(sampler->profile, id, &node))
        return known ? *known : (struct known_node){};
    struct known_node found = {.depth = MAX_PROFILE_DEPTH};
    if (callees < MAX_PROFILE_DEPTH)
        found = stack_of_node(sampler, node.parent, callees + 1);
    if (found.depth >= MAX_PROFILE_DEPTH)
        found = (struct known_node){stack_table_cut(sampler->table), 0};
    const struct page_function *function =
        page_function_at(sampler->trace->functions, node.function);
    if (!is_placeholder(function))
        found = (struct known_node){push_call(sampler, found.stack, function), found.depth + 1};
    g_hash_table_insert(sampler->known_nodes, GINT_TO_POINTER(id), g_memdup2(&found, sizeof found));
    return found;
}

// Only the innermost frame has the line that it was at. The others have their function's first.
static const struct stack *stack_of_next_sample(struct page_sampler *sampler) {
    if (g_hash_table_size(sampler->known_nodes) > MAX_KNOWN_NODES)
        g_hash_table_remove_all(sampler->known_nodes);
    const struct stack *stack = stack_of_node(sampler, sampler->next.node, 0).stack;
    if (!stack || !stack->frame->line || sampler->next.line <= 0)
        return stack;
    struct frame frame = *stack->frame;
    frame.line = (uint32_t)sampler->next.line;
    return push(sampler, stack->caller, &frame);
}

static void add_sample(struct page_sampler *sampler, uint64_t start_ns, uint64_t end_ns,
                       const struct stack *stack, const struct page_activity *activity) {
    if (end_ns <= start_ns)
        return;
    if (!stack || activity->browser_work) {
        const char *unseen = activity->queue == QUEUE_MICROTASK ? "(microtasks)" : "(browser)";
        const char *name = activity->browser_work ? activity->browser_work : unseen;
        stack = push(sampler, stack, &(struct frame){name, .language = LANGUAGE_NATIVE});
    }
    const struct sample sample = {end_ns,
                                  end_ns - start_ns,
                                  stack,
                                  .phase = activity->phase,
                                  .queue = activity->queue,
                                  .cause = activity->in_gc ? CAUSE_GC : CAUSE_COUNT};
    GArray *samples = sampler->samples;
    struct sample *last = samples->len > sampler->task_start
                              ? &g_array_index(samples, struct sample, samples->len - 1)
                              : nullptr;
    if (last && last->stack == stack && last->phase == sample.phase &&
        last->queue == sample.queue) {
        last->time_ns = end_ns;
        last->weight_ns += sample.weight_ns;
    } else {
        g_array_append_val(samples, sample);
    }
}

// A sample stands for the time since the one before, and never for time in another stretch.
void page_sampler_cover(struct page_sampler *sampler, uint64_t start_ns, uint64_t end_ns,
                        const struct page_activity *activity) {
    // The profile does not show who set off a collection, or what ran just after the last sample.
    const bool in_script = activity->scripts || activity->queue == QUEUE_MICROTASK;
    if (!in_script || sampler->last_scripts != activity->scripts)
        sampler->last_sampled = nullptr;
    sampler->last_scripts = activity->scripts;
    const struct stack *stack = sampler->last_sampled ? sampler->last_sampled : activity->scripts;
    for (; sampler->profile && sampler->next.time_ns < end_ns; advance(sampler)) {
        if (sampler->next.time_ns < start_ns)
            continue;
        const struct stack *sampled = stack_of_next_sample(sampler);
        if (sampled)
            sampler->last_sampled = sampled;
        if (sampled || !activity->browser_work)
            stack = sampled ? sampled : activity->scripts;
        add_sample(sampler, start_ns, sampler->next.time_ns, stack, activity);
        start_ns = sampler->next.time_ns;
        sampler->profile_samples++;
    }
    add_sample(sampler, start_ns, end_ns, stack, activity);
}

static bool has_page_code(const struct stack *stack) {
    while (stack && stack->frame->owner == OWNER_RUNTIME)
        stack = stack->caller;
    return stack;
}

// A task that is mostly the browser's own work is not blamed on a script that ran beside it.
static struct culprit blame(const struct sample *samples, size_t count) {
    g_autoptr(GArray) others = g_array_new(false, false, sizeof *samples);
    uint64_t page_ns = 0, other_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_pages = has_page_code(samples[i].stack);
        *(is_pages ? &page_ns : &other_ns) += samples[i].weight_ns;
        if (!is_pages)
            g_array_append_val(others, samples[i]);
    }
    return page_ns >= other_ns ? find_culprit(samples, count)
                               : find_culprit((const void *)others->data, others->len);
}

// Chrome gives a task's CPU time, but does not say whether it slept or was preempted for the rest.
static struct cause_split split_by_cause(const struct sample *samples, size_t count,
                                         uint32_t cpu_us) {
    uint64_t total_ns = 0, gc_ns = 0;
    for (size_t i = 0; i < count; i++) {
        total_ns += samples[i].weight_ns;
        gc_ns += samples[i].cause == CAUSE_GC ? samples[i].weight_ns : 0;
    }
    const uint64_t on_cpu_ns = cpu_us == SLICE_NO_VALUE ? 0 : MIN(cpu_us * NS_PER_US, total_ns);
    struct cause_split split = {
        CAUSE_COUNT, {[CAUSE_GC] = gc_ns, [CAUSE_CPU] = on_cpu_ns - MIN(gc_ns, on_cpu_ns)}};
    if (2 * (gc_ns + split.ns[CAUSE_CPU]) > total_ns)
        split.cause = gc_ns > split.ns[CAUSE_CPU] ? CAUSE_GC : CAUSE_CPU;
    return split;
}

static void diagnose(struct page_sampler *sampler, int64_t stall, uint32_t cpu_us) {
    const size_t count = sampler->samples->len - sampler->task_start;
    const struct sample *samples =
        &g_array_index(sampler->samples, struct sample, sampler->task_start);
    struct diagnosis diagnosis = {stall, split_by_cause(samples, count, cpu_us),
                                  blame(samples, count), .samples = sampler->profile_samples};
    if (!sampler->profile_samples)
        diagnosis.note = "the trace has no CPU profile of this task, so only functions that the "
                         "browser called are known";
    else if (diagnosis.split.cause == CAUSE_COUNT && cpu_us != SLICE_NO_VALUE)
        diagnosis.note = "the thread was off the CPU for much of this task; the trace does not say "
                         "whether it waited or was preempted";
    diagnosis.note = stack_table_text(sampler->table, diagnosis.note);
    struct store_job *job = store_job_new(JOB_SUMMARY);
    job_add_diagnosis(job, sampler->table, &diagnosis);
    store_submit(sampler->store, job);
}

void page_sampler_end_task(struct page_sampler *sampler, int64_t loop, int64_t stall,
                           uint32_t cpu_us) {
    sampler->loop = loop;
    if (stall && sampler->samples->len > sampler->task_start)
        diagnose(sampler, stall, cpu_us);
    if (!stall && !sampler->profiles->len)
        g_array_set_size(sampler->samples, sampler->task_start);
    if (sampler->samples->len >= SAMPLES_PER_JOB)
        store_samples(sampler);
    sampler->task_start = sampler->samples->len;
    sampler->profile_samples = 0;
    sampler->last_sampled = nullptr;
}
