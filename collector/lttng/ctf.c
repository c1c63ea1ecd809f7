#include "collector/lttng/ctf.h"

#include "collector/lttng/ctf_reader.h"
#include "collector/lttng/ctf_thread.h"
#include "common/interruption.h"
#include "common/units.h"

enum { FEW_EVENTS = 50000 };

struct ctf_import {
    const struct import_options *options;
    const struct ctf_recording *recording; // NULL for the user's own session.
    struct tracepoint_decoder *decoder;
    struct tracepoint tracepoint;
    struct symbols *symbols;
    struct store *store;              // From the first state on.
    uint64_t wall_minus_monotonic_ns; // Of the first machine, whose clock the trace is on.
    uint64_t origin_ticks;
    bool must_repeat;

    GHashTable *threads; // By their `thread` field.
    GHashTable *exits;   // When each process's main thread ended, by the process's key.
    uint64_t our_events;
    uint64_t discarded_events, discarded_packets; // As LTTng tells, of all providers.
    uint64_t missing_events;                      // As our threads' sequences tell.
};

static uint64_t earliest_ticks(const struct loop_state *state) {
    const uint64_t ticks = state->iteration ? state->iteration_start_ticks : state->ticks;
    return state->busy_since_ticks ? MIN(ticks, state->busy_since_ticks) : ticks;
}

static int open_store(struct ctf_import *import, struct error *err) {
    const uint64_t origin_ns = import->origin_ticks << TICK_SHIFT;
    const struct store_options options = {import->options->output,
                                          "lttng",
                                          origin_ns,
                                          origin_ns + import->wall_minus_monotonic_ns,
                                          import->options->stall_threshold_ns,
                                          import->options->max_bytes};
    import->store = store_open(&options, err);
    return import->store ? 0 : -1;
}

// A thread may tell of a time before the trace's start: it was starting up, or stuck, while others
// sent events. The import must then be done again, at once if little has been read.
static int cover_time(struct ctf_import *import, int64_t ticks, struct error *err) {
    if ((uint64_t)MAX(ticks, 0) < import->origin_ticks) {
        import->origin_ticks = (uint64_t)MAX(ticks, 0);
        import->must_repeat = import->store != nullptr;
    }
    if (import->must_repeat && import->our_events < FEW_EVENTS)
        return error_set(err, "its start has moved");
    return import->store ? 0 : open_store(import, err);
}

static uint64_t unexplained_discards(const struct ctf_import *import) {
    return import->discarded_events - MIN(import->missing_events, import->discarded_events);
}

// What came before a thread's first state was lost, unless the session began after the thread.
static void count_early_loss(struct ctf_import *import, struct ctf_thread *thread) {
    const uint64_t unseen = import->tracepoint.sequence;
    const uint64_t lost = import->recording ? unseen : MIN(unseen, unexplained_discards(import));
    if (lost)
        ctf_thread_lose(thread, lost);
    import->missing_events += lost;
}

static int begin_thread(struct ctf_import *import, struct error *err) {
    const struct tracepoint *first = &import->tracepoint;
    struct loop_state state;
    if (!tracepoint_state(first, &state) ||
        (import->recording && tracepoint_number(first, "tag") != import->recording->tag))
        return 0;
    if (!import->store)
        import->wall_minus_monotonic_ns = first->wall_minus_monotonic_ns;
    const int64_t shift_ticks =
        (int64_t)(first->wall_minus_monotonic_ns - import->wall_minus_monotonic_ns) /
        (1 << TICK_SHIFT);
    if (cover_time(import, (int64_t)earliest_ticks(&state) + shift_ticks, err) < 0)
        return -1;
    struct ctf_thread *thread =
        ctf_thread_open(import->store, import->symbols, first, (uint64_t)shift_ticks);
    g_hash_table_insert(import->threads, GUINT_TO_POINTER(first->thread), thread);
    count_early_loss(import, thread);
    ctf_thread_add(thread, first);
    return 0;
}

static int take_tracepoint(struct ctf_import *import, const bt_message *message,
                           struct error *err) {
    const struct tracepoint *tracepoint = &import->tracepoint;
    if (tracepoint_decode(import->decoder, message, &import->tracepoint, err) < 0)
        return -1;
    if (tracepoint->type == TRACEPOINT_FOREIGN)
        return 0;
    import->our_events++;
    void *key = GUINT_TO_POINTER(tracepoint->thread);
    struct ctf_thread *thread = g_hash_table_lookup(import->threads, key);
    if (!thread)
        return begin_thread(import, err);
    import->missing_events += ctf_thread_add(thread, tracepoint);
    if (tracepoint->type == TRACEPOINT_EVENT && tracepoint->event.kind == EVENT_END) {
        g_hash_table_remove(import->threads, key);
        const uint64_t end_ns = thread->last_ns + (thread->shift_ticks << TICK_SHIFT);
        if (thread->info.role == ROLE_MAIN)
            g_hash_table_insert(import->exits, GSIZE_TO_POINTER(thread->info.process.key),
                                GSIZE_TO_POINTER(end_ns));
        ctf_thread_close(thread, end_ns);
    }
    return 0;
}

static int take_message(void *context, const bt_message *message, struct error *err) {
    struct ctf_import *import = context;
    uint64_t count = 0;
    switch (bt_message_get_type(message)) {
    case BT_MESSAGE_TYPE_EVENT:
        return take_tracepoint(import, message, err);
    case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
        if (bt_message_discarded_events_get_count(message, &count))
            import->discarded_events += count;
        return 0;
    case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
        if (bt_message_discarded_packets_get_count(message, &count))
            import->discarded_packets += count;
        return 0;
    default:
        return 0;
    }
}

static int latest_first(const void *first, const void *second) {
    const struct ctf_thread *a = first, *b = second;
    return (a->last_ns < b->last_ns) - (a->last_ns > b->last_ns);
}

// These threads sent no END: they were killed, or outlived the session, or lost their last events.
static void close_threads(struct ctf_import *import) {
    g_autoptr(GList) threads = g_list_sort(g_hash_table_get_values(import->threads), latest_first);
    if (threads && unexplained_discards(import))
        ctf_thread_lose(threads->data, unexplained_discards(import));
    const struct ctf_recording *recording = import->recording;
    uint64_t command_key = 0; // Of the last program that the command's process ran.
    for (const GList *each = threads; each; each = each->next) {
        struct ctf_thread *thread = each->data;
        const struct process_info *process = &thread->info.process;
        if (recording && !command_key && process->parent_pid == recording->launcher)
            command_key = process->key;
        const bool is_commands = command_key && process->key == command_key;
        uint64_t died_ns =
            GPOINTER_TO_SIZE(g_hash_table_lookup(import->exits, GSIZE_TO_POINTER(process->key)));
        if (!died_ns && is_commands)
            died_ns = recording->killed_ns;
        if (thread->is_busy && !died_ns)
            store_notice(import->store,
                         "Thread %d was busy when its events stop. LTTng does not tell for how "
                         "long it stayed so.",
                         thread->info.tid);
        ctf_thread_close(thread, died_ns);
    }
}

static void note_discards(const struct ctf_import *import) {
    if (import->discarded_events)
        store_notice(import->store, "LTTng discarded %s event%s because its buffers were full.",
                     format_count(import->discarded_events).text, plural(import->discarded_events));
    if (import->discarded_packets)
        store_notice(import->store, "LTTng overwrote %s packet%s of events.",
                     format_count(import->discarded_packets).text,
                     plural(import->discarded_packets));
}

static int explain_absence(const struct ctf_import *import, int trace_count, struct error *err) {
    if (!trace_count)
        return error_set(err, "it holds no CTF trace: there is no file named metadata under it");
    if (import->our_events)
        return error_set(err, "it has no uvtrace:state event, without which the others cannot be "
                              "read.\nEnable them all: lttng enable-event --userspace 'uvtrace:*'");
    return error_set(err, "its CTF traces have no uvtrace events.\nEnable 'uvtrace:*' in the "
                          "session, and run the program with " LTTNG_SWITCH_VARIABLE "=1.");
}

static int import_once(struct ctf_import *import, const char *folder, struct error *err) {
    g_autoptr(GHashTable) threads = import->threads = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) exits = import->exits = g_hash_table_new(nullptr, nullptr);
    import->decoder = tracepoint_decoder_open();
    const int trace_count = read_ctf(folder, take_message, import, import->options->progress, err);
    tracepoint_decoder_close(import->decoder);
    close_threads(import);
    if (trace_count < 0 || import->must_repeat) {
        store_abandon(import->store);
        return -1;
    }
    if (!import->store)
        return import->recording ? 0 : explain_absence(import, trace_count, err);
    note_discards(import);
    return store_close(import->store, err) < 0 ? -1 : 1;
}

int import_ctf_recording(const char *folder, const struct ctf_recording *recording,
                         const struct import_options *options, struct error *err) {
    struct symbols *symbols = symbols_open();
    struct ctf_import import = {.origin_ticks = UINT64_MAX};
    int rc;
    do {
        import = (struct ctf_import){options, recording, .symbols = symbols,
                                     .origin_ticks = import.origin_ticks};
        rc = import_once(&import, folder, err);
    } while (import.must_repeat && check_interruption(err) == 0);
    symbols_close(symbols);
    return rc;
}

int import_ctf(const char *folder, const struct import_options *options, struct error *err) {
    return import_ctf_recording(folder, nullptr, options, err) < 0 ? -1 : 0;
}
