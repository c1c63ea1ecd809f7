#include "collector/store.h"

#include "collector/backlog.h"
#include "collector/trace_writer.h"
#include "schemas/chunk.h"

#include <stdatomic.h>

enum { WAKE_BYTES = 1 << 20, MAX_DETAIL_BYTES = 6 << 20, MAX_QUEUED_BYTES = 10 << 20 };

struct store {
    bool live;
    uint64_t threshold_ns;
    int64_t origin_ns;
    uint64_t clock_shift_ns;
    size_t chunk_words;
    _Atomic int64_t last_ids[TABLE_COUNT];
    struct chunk_codec *codec;
    GThread *thread;
    struct backlog backlog; // The thread's own.

    GMutex lock; // Guards the rest.
    GCond has_work, has_room;
    GQueue queue;
    size_t queued_bytes, taken_bytes;
    uint64_t dropped_chunks;
    bool dropped_summaries, urgent, closing, failing;
    struct error failure;
};

// Returns whether these are the last.
static bool take_jobs(struct store *store) {
    struct backlog *backlog = &store->backlog;
    g_mutex_lock(&store->lock);
    store->failing = backlog->failing;
    store->failure = backlog->failure;
    store->taken_bytes = 0;
    g_cond_broadcast(&store->has_room);
    while (!store->urgent && !store->closing && store->queued_bytes < WAKE_BYTES)
        g_cond_wait(&store->has_work, &store->lock);
    for (struct store_job *job; (job = g_queue_pop_head(&store->queue));)
        backlog_add(backlog, job);
    backlog->dropped_chunks += store->dropped_chunks;
    backlog->dropped_summaries |= store->dropped_summaries;
    store->taken_bytes = store->queued_bytes;
    store->queued_bytes = store->dropped_chunks = 0;
    store->urgent = false;
    const bool last = store->closing;
    g_mutex_unlock(&store->lock);
    return last;
}

static void *write_jobs(void *context) {
    struct store *store = context;
    struct backlog *backlog = &store->backlog;
    for (bool last = false; !last;) {
        last = take_jobs(store);
        // A recording takes the place of an earlier trace only once it has a loop to show.
        if (store->live && store->last_ids[TABLE_LOOPS] && !backlog->failing)
            backlog->failing = writer_publish(backlog->writer, &backlog->failure) < 0;
        backlog_commit(backlog);
    }
    return nullptr;
}

struct store *store_open(const struct store_options *options, struct error *err) {
    struct trace_basis basis;
    struct trace_writer *writer = writer_open(options, &basis, err);
    if (!writer)
        return nullptr;
    struct store *store = g_new0(struct store, 1);
    store->live = options->live;
    store->threshold_ns = options->stall_threshold_ns;
    store->origin_ns = basis.origin_ns;
    store->clock_shift_ns = basis.stored_origin_ns - (uint64_t)basis.origin_ns;
    store->chunk_words = MIN(CHUNK_MAX_WORDS, writer_batch_bytes(writer) / sizeof(uint32_t));
    for (int table = 0; table < TABLE_COUNT; table++)
        store->last_ids[table] = basis.last_ids[table];
    store->codec = chunk_codec_open();
    store->backlog.writer = writer;
    g_mutex_init(&store->lock);
    g_cond_init(&store->has_work);
    g_cond_init(&store->has_room);
    store->thread = g_thread_new("store", write_jobs, store);
    return store;
}

static void stop(struct store *store) {
    g_mutex_lock(&store->lock);
    store->closing = true;
    g_cond_signal(&store->has_work);
    g_mutex_unlock(&store->lock);
    g_thread_join(store->thread);
}

static void release(struct store *store) {
    backlog_clear(&store->backlog);
    writer_close(store->backlog.writer);
    chunk_codec_close(store->codec);
    g_mutex_clear(&store->lock);
    g_cond_clear(&store->has_work);
    g_cond_clear(&store->has_room);
    g_free(store);
}

int store_close(struct store *store, struct error *err) {
    if (!store)
        return 0;
    struct store_job *job = store_job_new(JOB_URGENT);
    store_job_sql(job,
                  "UPDATE trace SET complete = 1,"
                  " end_ns = max(end_ns, (SELECT coalesce(max(end_ns), 0) FROM loops))",
                  nullptr, 0);
    store_submit(store, job);
    stop(store);
    const struct backlog *backlog = &store->backlog;
    const int rc = backlog->failing ? error_set(err, "%s", backlog->failure.text)
                                    : writer_finish(backlog->writer, err);
    release(store);
    return rc;
}

void store_abandon(struct store *store) {
    if (!store)
        return;
    stop(store);
    release(store);
}

bool store_is_live(const struct store *store) {
    return store->live;
}

uint64_t store_threshold_ns(const struct store *store) {
    return store->threshold_ns;
}

int64_t store_time_ns(const struct store *store, uint64_t source_ns) {
    return (int64_t)(source_ns - (uint64_t)store->origin_ns);
}

int64_t store_next_id(struct store *store, enum store_table table) {
    return ++store->last_ids[table];
}

uint64_t store_clock_shift_ns(const struct store *store) {
    return store->clock_shift_ns;
}

size_t store_chunk_words(const struct store *store) {
    return store->chunk_words;
}

struct chunk_codec *store_codec(struct store *store) {
    return store->codec;
}

bool store_is_failing(struct store *store, struct error *err) {
    g_mutex_lock(&store->lock);
    const bool failing = store->failing;
    if (failing)
        *err = store->failure;
    g_mutex_unlock(&store->lock);
    return failing;
}

// With the lock held. A live source loses the job rather than wait for a slow disk.
static bool make_room(struct store *store, const struct store_job *job) {
    while (!store->live && store->queued_bytes > MAX_DETAIL_BYTES)
        g_cond_wait(&store->has_room, &store->lock);
    if (!store->live)
        return true;
    const size_t held_bytes = store->queued_bytes + store->taken_bytes;
    if (job->class == JOB_DETAIL && held_bytes > MAX_DETAIL_BYTES) {
        store->dropped_chunks++;
        return false;
    }
    store->dropped_summaries |= held_bytes > MAX_QUEUED_BYTES;
    return held_bytes <= MAX_QUEUED_BYTES;
}

void store_submit(struct store *store, struct store_job *job) {
    g_mutex_lock(&store->lock);
    const bool accepted = job->steps->len && make_room(store, job);
    if (accepted) {
        g_queue_push_tail(&store->queue, job);
        store->queued_bytes += job->bytes;
        store->urgent |= job->class == JOB_URGENT;
    }
    const bool wakes = store->urgent || store->queued_bytes >= WAKE_BYTES;
    g_mutex_unlock(&store->lock);
    if (wakes)
        g_cond_signal(&store->has_work);
    if (!accepted) {
        store_job_tried(job);
        store_job_free(job);
    }
}

void store_notice(struct store *store, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct store_job *job = store_job_new(JOB_SUMMARY);
    JOB_SQL(job, "INSERT OR IGNORE INTO notices VALUES (?)", SQL_TEXT(text));
    store_submit(store, job);
}
