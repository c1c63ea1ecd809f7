#include "collector/traced_thread.h"

#include "collector/host_process.h"
#include "collector/symbols/root.h"
#include "common/units.h"

enum {
    // Words are cheapest to read while they are still in the cache.
    POLL_EVERY_BLOCKS = 32,
    GATHERED_BLOCKS = 8,
    MIN_POLL_NS = 2 * NS_PER_MS,
    // The kernel tells that a ring is closed just before it drops the ring's lock.
    SUSPECT_NS = 30 * NS_PER_MS,
};

struct traced_loop {
    struct traced_thread *thread;
    struct stream *stream;
    uint32_t slot, site_count, degraded_count; // As far as the stream has been told.
};

struct traced_thread {
    struct ring_file file;
    struct ring_reader reader;
    struct traced_loop *current;
    uint64_t due_ns, suspected_ns, nudged_since_ns;
    uint64_t polled_block, polled_ticks; // How far the writer was at the latest poll,
    bool was_turning;                    // and whether its loop was far from a stall.
    uint64_t alive_ns; // When it was last known to be; 0 if it was dead when we came.
    struct tracing *tracing;
    char *name;
    pid_t pid; // As our /proc has it; 0 if it does not.
    char *root;
    struct watch *watch;
    struct ring_identity identity; // Our own copy, in which strings end.
    struct loop_info info;
    struct ring_resume resume;
    struct traced_loop loops[RING_MAX_LOOPS];
};

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

// The shim learns some of it late. Returns whether anything has changed.
static bool read_identity(struct traced_thread *thread) {
    const struct ring_header *header = thread->file.header;
    struct ring_identity fresh = header->identity, *ours = &thread->identity;
    TERMINATE(fresh.libuv), TERMINATE(fresh.runtime);
    TERMINATE(fresh.program), TERMINATE(fresh.script);
    const enum role role = (enum role)header->role;
    const bool queues_traced = header->queues_traced;
    if (thread->info.libuv && !strcmp(fresh.runtime, ours->runtime) &&
        !strcmp(fresh.script, ours->script) && fresh.phase_order == ours->phase_order &&
        role == thread->info.role && queues_traced == thread->info.queues_traced)
        return false;
    *ours = fresh;
    thread->info = (struct loop_info){{ours->process_key, ours->pid, ours->parent_pid,
                                       ours->program, ours->script, ours->runtime},
                                      ours->tid,
                                      role,
                                      ours->libuv,
                                      (enum phase_order)ours->phase_order,
                                      queues_traced};
    return true;
}

static void describe_site(struct traced_loop *loop, uint32_t number) {
    const struct traced_thread *thread = loop->thread;
    const struct ring_site site = thread->file.header->sites[number];
    char module[RING_PATH_BYTES] = "";
    if (site.module < RING_MAX_MODULES)
        memcpy(module, thread->file.header->modules[site.module], sizeof module - 1);
    const struct site_info info = {.kind = (enum callback_kind)site.kind,
                                   .module = module[0] ? module : nullptr,
                                   .module_offset = site.offset};
    stream_describe_site(loop->stream, number, &info);
    if (thread->root)
        site_names_ask(thread->tracing->site_names, stream_loop_id(loop->stream), number, &info,
                       thread->root);
}

static void describe_news(struct traced_loop *loop) {
    const struct ring_header *header = loop->thread->file.header;
    // These pair with the writer's releases, which follow each new entry.
    const uint32_t sites = atomic_load_explicit(&header->site_count, memory_order_acquire);
    const uint32_t degraded = atomic_load_explicit(&header->degraded_count, memory_order_acquire);
    for (; loop->site_count < MIN(sites, SITE_COUNT); loop->site_count++)
        describe_site(loop, loop->site_count);
    for (; loop->degraded_count < MIN(degraded, RING_MAX_DEGRADED); loop->degraded_count++) {
        struct ring_degraded entry = header->degraded[loop->degraded_count];
        TERMINATE(entry.feature), TERMINATE(entry.reason);
        stream_degrade(loop->stream, entry.feature, entry.reason);
    }
}

static void describe_all(struct traced_thread *thread) {
    const bool changed = read_identity(thread);
    for (struct traced_loop *loop = thread->loops; loop < thread->loops + RING_MAX_LOOPS; loop++) {
        if (loop->stream && changed)
            stream_describe(loop->stream, &thread->info);
        if (loop->stream)
            describe_news(loop);
    }
}

static void on_stall(void *context, const struct stall *stall, enum stall_stage stage) {
    const struct traced_thread *thread = ((struct traced_loop *)context)->thread;
    const struct tracing *tracing = thread->tracing;
    if (tracing->observer.on_stall)
        tracing->observer.on_stall(tracing->observer.context, &thread->info, stall, stage);
    if (!thread->watch || (stage == STALL_BEGUN && !stall->ongoing))
        return;
    const struct stall_question question = {.stall = stall->id,
                                            .loop = stall->loop,
                                            .start_ns = stall->start_ns,
                                            .end_ns = stall->end_ns,
                                            .gc_ns = stall->gc_ns,
                                            .last = stage == STALL_ENDED};
    sampler_ask(tracing->sampler, thread->watch, &question);
}

static void on_totals(void *context, const struct totals *totals, struct store_job *job) {
    const struct traced_loop *loop = context;
    const struct traced_thread *thread = loop->thread;
    const struct loop_observer *observer = &thread->tracing->observer;
    if (observer->on_totals)
        observer->on_totals(observer->context, &thread->info, totals);
    if (thread->tracing->resumes)
        JOB_SQL(job, "INSERT OR REPLACE INTO ring_cursors VALUES (?, ?, ?, ?)",
                SQL_INT(stream_loop_id(loop->stream)), SQL_TEXT(thread->name), SQL_INT(loop->slot),
                SQL_INT(MAX(thread->reader.events, thread->reader.stored_events)));
}

static uint64_t thread_cpu_us(void *context) {
    const struct traced_thread *thread = ((struct traced_loop *)context)->thread;
    const bool same_names = thread->pid == thread->identity.pid;
    const bool is_first = thread->identity.tid == thread->identity.pid;
    if (!same_names && !is_first)
        return 0;
    return host_thread_cpu_us(thread->pid, same_names ? thread->identity.tid : thread->pid);
}

static void turn_to(struct traced_thread *thread, uint32_t slot) {
    struct tracing *tracing = thread->tracing;
    slot %= RING_MAX_LOOPS;
    struct traced_loop *loop = thread->current = &thread->loops[slot];
    if (loop->stream)
        return;
    const struct stream_options options = {.only_near_stalls = tracing->only_near_stalls,
                                           .on_our_clock = true,
                                           .resumable = tracing->resumes != nullptr,
                                           .resume = thread->resume.loops[slot],
                                           .context = loop,
                                           .on_stall = on_stall,
                                           .on_totals = on_totals,
                                           .thread_cpu_us = thread_cpu_us};
    *loop =
        (struct traced_loop){thread, stream_open(tracing->store, &thread->info, &options), slot};
    describe_news(loop);
    if (tracing->sampler && !thread->watch)
        thread->watch = sampler_watch(tracing->sampler, thread->file.header, thread->pid,
                                      stream_loop_id(loop->stream));
}

static void take_batch(struct traced_thread *thread, const struct ring_batch *batch) {
    if (batch->resumes) {
        const bool is_first = !thread->current;
        if (is_first)
            turn_to(thread, batch->state.slot);
        if (!is_first || batch->lost_events)
            stream_lose(thread->current->stream, batch->lost_events);
        turn_to(thread, batch->state.slot);
        stream_sync(thread->current->stream, &batch->state);
    }
    for (const uint32_t *at = batch->words, *end = at + batch->count; at < end;) {
        uint32_t slot = thread->current->slot;
        at = stream_feed(thread->current->stream, at, end, &slot);
        turn_to(thread, slot);
    }
}

// Returns whether the reader has caught up.
static bool drain(struct traced_thread *thread, uint64_t newest) {
    struct ring_batch *batch = &thread->tracing->batch;
    enum ring_progress progress = ring_read(&thread->reader, &thread->file, newest, batch);
    if (progress != RING_BATCH)
        return progress == RING_DRAINED;
    describe_all(thread);
    for (; progress == RING_BATCH;
         progress = ring_read(&thread->reader, &thread->file, newest, batch))
        take_batch(thread, batch);
    stream_set_jobs_in_flight(thread->current->stream, thread->file.header->jobs_in_flight);
    thread->due_ns = 1; // To be worked out.
    return progress == RING_DRAINED;
}

static uint64_t newest_block(const struct traced_thread *thread) {
    // Pairs with the writer's release when it opens a block: the one before is then complete.
    return atomic_load_explicit(&thread->file.header->write_sequence, memory_order_acquire);
}

static bool check_alive(struct traced_thread *thread, uint64_t now_ns) {
    const bool alive = ring_file_has_writer(&thread->file);
    if (alive)
        thread->alive_ns = now_ns;
    else if (thread->alive_ns && thread->suspected_ns + SUSPECT_NS > now_ns)
        thread->alive_ns = MAX(thread->alive_ns, thread->suspected_ns);
    return alive;
}

struct traced_thread *traced_thread_open(struct tracing *tracing, const struct ring_file *file,
                                         const char *name, bool from_birth) {
    struct traced_thread *thread = g_new0(struct traced_thread, 1);
    thread->tracing = tracing;
    thread->file = *file;
    thread->name = g_strdup(name);
    const struct ring_resume *resume =
        tracing->resumes ? g_hash_table_lookup(tracing->resumes, name) : nullptr;
    if (resume)
        thread->resume = *resume;
    thread->reader = (struct ring_reader){.counts_loss = from_birth || resume,
                                          .unseen = tracing->unseen,
                                          .stored_events = thread->resume.events};
    read_identity(thread);
    thread->alive_ns = from_birth; // A tiny time: it has been alive, but when is not known.
    if (check_alive(thread, monotonic_ns()))
        thread->pid = find_host_process(&thread->identity);
    else
        thread->suspected_ns = 1;
    // The files at its paths are ours only if it is no container's.
    if (thread->pid)
        thread->root = g_strdup(root_of_process(thread->pid).path);
    else if (shares_our_pids(&thread->identity))
        thread->root = g_strdup("/");
    return thread;
}

void traced_thread_suspect(struct traced_thread *thread, uint64_t now_ns) {
    thread->suspected_ns = now_ns;
}

static uint64_t nudge_lead_ns(const struct traced_thread *thread) {
    const uint64_t threshold_ns = store_threshold_ns(thread->tracing->store);
    return sampling_lead_ns(&(struct sampler_settings){.threshold_ns = threshold_ns});
}

// The sampler sleeps while loops are quiet. Returns when it will need a nudge; 0 for never.
static uint64_t nudge_sampler(struct traced_thread *thread, uint64_t now_ns) {
    const uint64_t since_ns = stream_busy_since_ns(thread->current->stream);
    if (!thread->watch || !since_ns || since_ns == thread->nudged_since_ns)
        return 0;
    const uint64_t due_ns = since_ns + nudge_lead_ns(thread);
    if (due_ns > now_ns)
        return due_ns;
    thread->nudged_since_ns = since_ns;
    sampler_nudge(thread->tracing->sampler, thread->watch);
    return 0;
}

// Of two times, where 0 is never.
static uint64_t earlier_of(uint64_t a_ns, uint64_t b_ns) {
    return a_ns && b_ns ? MIN(a_ns, b_ns) : MAX(a_ns, b_ns);
}

// Returns false if the thread turns out to be gone: a dead loop must not look stuck.
static bool look_for_stall(struct traced_thread *thread, uint64_t now_ns) {
    struct stream *stream = thread->current->stream;
    const uint64_t due_ns = stream_due_ns(stream);
    if (due_ns && due_ns <= now_ns) {
        if (!check_alive(thread, now_ns))
            return false;
        stream_advance(stream, now_ns);
    }
    thread->due_ns = earlier_of(stream_due_ns(stream), nudge_sampler(thread, now_ns));
    return true;
}

struct ring_glance traced_thread_glance(const struct traced_thread *thread) {
    return ring_glance_of(&thread->reader, &thread->file);
}

// A read starts with cold caches, so the words of a loop that keeps turning are left to gather. Its
// live state shows that no stall can have come since the last poll. Returns when to look again, or
// 0 if the words must be read now.
static uint64_t gather_until_ns(struct traced_thread *thread, uint64_t newest, uint64_t now_ns,
                                uint64_t elapsed_ns) {
    const volatile struct loop_state *state = &thread->file.header->state;
    const uint64_t ticks = state->ticks, busy_since_ns = ticks_to_ns(state->busy_since_ticks);
    const uint64_t since_ns = busy_since_ns ? MIN(busy_since_ns, now_ns) : now_ns;
    const uint64_t lead_ns = nudge_lead_ns(thread);
    const bool was_turning = thread->was_turning;
    thread->was_turning = ticks != thread->polled_ticks && state->iteration && !state->starting &&
                          now_ns - since_ns < lead_ns / 2;
    thread->polled_ticks = ticks;
    const bool has_room =
        newest - thread->reader.sequence < MIN(GATHERED_BLOCKS, thread->file.block_count / 16);
    const bool may_gather = was_turning && thread->was_turning && has_room && thread->current &&
                            !thread->suspected_ns &&
                            lead_ns / 2 + elapsed_ns < store_threshold_ns(thread->tracing->store);
    return may_gather ? since_ns + lead_ns + lead_ns / 4 : 0;
}

uint64_t traced_thread_poll(struct traced_thread *thread, uint64_t now_ns, uint64_t elapsed_ns,
                            bool before_flush) {
    const uint64_t newest = newest_block(thread);
    const uint64_t filled = thread->polled_block ? newest - MIN(thread->polled_block, newest) : 0;
    thread->polled_block = newest;
    const uint64_t gather_ns = gather_until_ns(thread, newest, now_ns, elapsed_ns);
    if (gather_ns && !before_flush)
        return gather_ns;
    const bool suspected = thread->suspected_ns != 0;
    if (suspected && !check_alive(thread, now_ns))
        return 0;
    if (thread->suspected_ns + SUSPECT_NS <= now_ns)
        thread->suspected_ns = 0;
    ring_fit(&thread->file, filled, elapsed_ns);
    if (!drain(thread, newest_block(thread)))
        return now_ns + MIN_POLL_NS;
    if (thread->due_ns && thread->due_ns <= now_ns && !look_for_stall(thread, now_ns))
        return 0;
    uint64_t next_ns = thread->due_ns ? thread->due_ns : UINT64_MAX;
    if (filled > 1) {
        const uint64_t blocks = MIN(POLL_EVERY_BLOCKS, thread->file.block_count / 4);
        next_ns = MIN(next_ns, now_ns + MAX(elapsed_ns / filled * blocks, MIN_POLL_NS));
    }
    return suspected ? MIN(next_ns, now_ns + SUSPECT_NS / 4) : next_ns;
}

bool traced_thread_flush(struct traced_thread *thread, uint64_t now_ns) {
    if (!check_alive(thread, now_ns))
        return false;
    for (struct traced_loop *loop = thread->loops; loop < thread->loops + RING_MAX_LOOPS; loop++) {
        if (loop->stream)
            stream_flush(loop->stream, now_ns);
    }
    return true;
}

static void forget_cursors(const struct traced_thread *thread) {
    struct store_job *job = store_job_new(JOB_SUMMARY);
    JOB_SQL(job, "DELETE FROM ring_cursors WHERE ring = ?", SQL_TEXT(thread->name));
    store_submit(thread->tracing->store, job);
}

bool traced_thread_close(struct traced_thread *thread, uint64_t now_ns) {
    const bool ended = !check_alive(thread, now_ns);
    const bool caught_up = drain(thread, newest_block(thread));
    describe_all(thread);
    for (struct traced_loop *loop = thread->loops; loop < thread->loops + RING_MAX_LOOPS; loop++) {
        if (loop->stream && ended)
            stream_mark_ended(loop->stream);
        if (loop->stream && !thread->alive_ns)
            stream_assume_stuck(loop->stream);
        stream_close(loop->stream, caught_up && loop == thread->current ? thread->alive_ns : 0);
    }
    if (ended && thread->tracing->resumes)
        forget_cursors(thread);
    if (thread->watch)
        sampler_unwatch(thread->tracing->sampler, thread->watch);
    if (!thread->reader.unseen)
        thread->file.header->read_sequence = 0;
    ring_file_close(&thread->file);
    g_free(thread->root);
    g_free(thread->name);
    g_free(thread);
    return ended;
}
