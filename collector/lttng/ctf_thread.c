#include "collector/lttng/ctf_thread.h"

#include "collector/stream_live.h"

#include <sys/stat.h>

struct ctf_thread *ctf_thread_open(struct store *store, struct symbols *symbols,
                                   const struct tracepoint *first, uint64_t shift_ticks) {
    struct ctf_thread *thread = g_new0(struct ctf_thread, 1);
    thread->store = store;
    thread->symbols = symbols;
    thread->shift_ticks = shift_ticks;
    thread->info.process.key = tracepoint_number(first, "process");
    thread->info.process.pid = (int32_t)tracepoint_number(first, "pid");
    thread->info.tid = first->tid;
    thread->info.role = first->tid == thread->info.process.pid ? ROLE_MAIN : ROLE_THREAD;
    thread->texts = g_string_chunk_new(256);
    thread->sites = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    thread->degraded = g_hash_table_new(nullptr, nullptr);
    thread->next_sequence = first->sequence;
    thread->slot = tracepoint_number(first, "slot") % RING_MAX_LOOPS;
    return thread;
}

static void close_stream(struct ctf_thread *thread, uint32_t slot, uint64_t died_ns) {
    struct stream *stream = g_steal_pointer(&thread->streams[slot]);
    if (stream && died_ns)
        stream_mark_ended(stream);
    if (stream && !thread->is_described)
        stream_degrade(stream, "names", "LTTng has none of the events that describe this thread");
    stream_close(stream, slot == thread->slot ? died_ns : 0);
}

void ctf_thread_close(struct ctf_thread *thread, uint64_t died_ns) {
    for (uint32_t slot = 0; slot < RING_MAX_LOOPS; slot++)
        close_stream(thread, slot, died_ns);
    g_hash_table_unref(thread->sites);
    g_hash_table_unref(thread->degraded);
    g_string_chunk_free(thread->texts);
    g_free(thread);
}

#define EACH_STREAM(stream, thread)                                                                \
    for (struct stream **stream = (thread)->streams; stream < (thread)->streams + RING_MAX_LOOPS;  \
         stream++)                                                                                 \
        if (*stream)

static const char *keep(struct ctf_thread *thread, const struct tracepoint *tracepoint,
                        const char *field) {
    return g_string_chunk_insert_const(thread->texts, tracepoint_text(tracepoint, field));
}

static void describe_thread(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    struct loop_info *info = &thread->info;
    info->process.parent_pid = (int32_t)tracepoint_number(tracepoint, "parent_pid");
    info->process.program = keep(thread, tracepoint, "program");
    info->process.script = keep(thread, tracepoint, "script");
    info->process.runtime = keep(thread, tracepoint, "runtime");
    info->libuv = keep(thread, tracepoint, "libuv");
    info->role = (enum role)(tracepoint_number(tracepoint, "role") % ROLE_COUNT);
    info->phase_order = tracepoint_number(tracepoint, "phase_order") == ORDER_TIMERS_LAST
                            ? ORDER_TIMERS_LAST
                            : ORDER_TIMERS_FIRST;
    info->queues_traced = tracepoint_number(tracepoint, "queues_traced");
    thread->is_described = true;
    EACH_STREAM(stream, thread) {
        stream_describe(*stream, info);
    }
}

// The trace may come from another machine, or from before an upgrade.
static bool module_is_here(const char *module, const struct tracepoint *site) {
    struct stat file;
    return stat(module, &file) == 0 && S_ISREG(file.st_mode) &&
           (uint64_t)file.st_size == tracepoint_number(site, "module_bytes") &&
           (uint64_t)file.st_mtime == tracepoint_number(site, "module_mtime");
}

static void describe_site(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    const uint32_t number = tracepoint_number(tracepoint, "site") % SITE_COUNT;
    if (g_hash_table_contains(thread->sites, GUINT_TO_POINTER(number)))
        return;
    const char *module = keep(thread, tracepoint, "module");
    struct site_info site = {(enum callback_kind)tracepoint_number(tracepoint, "kind"), nullptr,
                             *module ? module : nullptr, tracepoint_number(tracepoint, "offset")};
    if (module_is_here(module, tracepoint))
        site.function = symbols_function_at(thread->symbols, "/", module, site.module_offset);
    g_hash_table_insert(thread->sites, GUINT_TO_POINTER(number), g_memdup2(&site, sizeof site));
    EACH_STREAM(stream, thread) {
        stream_describe_site(*stream, number, &site);
    }
}

static void describe_degraded(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    const char *feature = keep(thread, tracepoint, "feature");
    const char *reason = keep(thread, tracepoint, "reason");
    if (!g_hash_table_insert(thread->degraded, (void *)feature, (void *)reason))
        return;
    EACH_STREAM(stream, thread) {
        stream_degrade(*stream, feature, reason);
    }
}

static struct stream *open_stream(const struct ctf_thread *thread) {
    struct stream *stream = stream_open(thread->store, &thread->info, nullptr);
    GHashTableIter each;
    void *key, *value;
    for (g_hash_table_iter_init(&each, thread->sites); g_hash_table_iter_next(&each, &key, &value);)
        stream_describe_site(stream, GPOINTER_TO_UINT(key), value);
    for (g_hash_table_iter_init(&each, thread->degraded);
         g_hash_table_iter_next(&each, &key, &value);)
        stream_degrade(stream, key, value);
    stream_degrade(stream, "stacks", "LTTng's events carry none");
    return stream;
}

static struct stream *current_stream(struct ctf_thread *thread) {
    if (!thread->streams[thread->slot])
        thread->streams[thread->slot] = open_stream(thread);
    return thread->streams[thread->slot];
}

static void shift_state(struct loop_state *state, uint64_t ticks) {
    state->ticks += ticks;
    state->busy_since_ticks += state->busy_since_ticks ? ticks : 0;
    state->iteration_start_ticks += state->iteration_start_ticks ? ticks : 0;
    state->phase_start_ticks += ticks;
    for (uint32_t i = 0; i < state_described_depth(state); i++)
        state->open[i].start_ticks += ticks;
}

static void take_state(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    struct loop_state state;
    if (thread->has_state || !tracepoint_state(tracepoint, &state))
        return;
    shift_state(&state, thread->shift_ticks);
    thread->slot = tracepoint_number(tracepoint, "slot") % RING_MAX_LOOPS;
    stream_sync(current_stream(thread), &state);
    thread->has_state = true;
}

static void take_event(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    const enum event_kind kind = tracepoint->event.kind;
    if (!thread->has_state || kind == EVENT_SYNC) // A state has come just before.
        return;
    stream_add(thread->streams[thread->slot], &tracepoint->event,
               tracepoint->time_ns + (thread->shift_ticks << TICK_SHIFT));
    thread->is_busy = kind != EVENT_WAIT && kind != EVENT_RUN_END && kind != EVENT_END;
    thread->has_state = kind != EVENT_SWITCH && kind != EVENT_END && kind != EVENT_GAP;
}

void ctf_thread_lose(struct ctf_thread *thread, uint64_t count) {
    stream_lose(current_stream(thread), count);
    thread->has_state = thread->is_busy = false;
}

uint64_t ctf_thread_add(struct ctf_thread *thread, const struct tracepoint *tracepoint) {
    const uint32_t missing = tracepoint->sequence - thread->next_sequence;
    if ((int32_t)missing < 0 && tracepoint->time_ns <= thread->last_ns)
        return 0; // A second channel or snapshot has the same event.
    if (missing)
        ctf_thread_lose(thread, missing);
    thread->next_sequence = tracepoint->sequence + 1;
    thread->last_ns = MAX(thread->last_ns, tracepoint->time_ns);
    if (tracepoint->type == TRACEPOINT_EVENT)
        take_event(thread, tracepoint);
    else if (tracepoint->type == TRACEPOINT_STATE)
        take_state(thread, tracepoint);
    else if (tracepoint->type == TRACEPOINT_THREAD)
        describe_thread(thread, tracepoint);
    else if (tracepoint->type == TRACEPOINT_SITE)
        describe_site(thread, tracepoint);
    else if (tracepoint->type == TRACEPOINT_DEGRADED)
        describe_degraded(thread, tracepoint);
    return missing;
}
