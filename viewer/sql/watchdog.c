#include "viewer/sql/watchdog.h"

#include "schemas/trace_schema.h"
#include "viewer/database.h"

enum { PATIENCE_US = G_USEC_PER_SEC, RETRY_US = 10000 };

struct watchdog {
    struct trace *trace;
    const char *path;
    sqlite3 *queried;
    GThread *thread;

    GMutex lock; // Guards the rest.
    GCond changed;
    sqlite3 *checked;
    bool stopping, finished, damaged;
    struct error fault;
};

// With the lock held. False if the query ends first.
static bool query_outlasts(struct watchdog *watchdog, int64_t wait_us) {
    const int64_t end_us = g_get_monotonic_time() + wait_us;
    while (!watchdog->stopping && g_cond_wait_until(&watchdog->changed, &watchdog->lock, end_us))
        continue;
    return !watchdog->stopping;
}

static void *watch(void *context) {
    struct watchdog *watchdog = context;
    g_mutex_lock(&watchdog->lock);
    if (query_outlasts(watchdog, PATIENCE_US))
        watchdog->checked = database_open(watchdog->path, &watchdog->fault);
    if (watchdog->checked) {
        g_mutex_unlock(&watchdog->lock);
        const int rc = check_trace_pages(watchdog->checked, &watchdog->fault);
        g_mutex_lock(&watchdog->lock);
        watchdog->damaged = rc == SQLITE_CORRUPT;
    }
    // SQLite forgets an interrupt that comes between two statements, so each is repeated.
    while (watchdog->damaged && query_outlasts(watchdog, RETRY_US))
        sqlite3_interrupt(watchdog->queried);
    watchdog->finished = true;
    g_cond_broadcast(&watchdog->changed);
    g_mutex_unlock(&watchdog->lock);
    return nullptr;
}

struct watchdog *watchdog_start(struct trace *trace) {
    struct watchdog *watchdog = g_new(struct watchdog, 1);
    *watchdog = (struct watchdog){trace, trace_info(trace)->path, trace_database(trace)};
    g_mutex_init(&watchdog->lock);
    g_cond_init(&watchdog->changed);
    watchdog->thread = g_thread_new("watchdog", watch, watchdog);
    return watchdog;
}

void watchdog_stop(struct watchdog *watchdog) {
    g_mutex_lock(&watchdog->lock);
    watchdog->stopping = true;
    g_cond_broadcast(&watchdog->changed);
    while (!watchdog->finished) {
        if (watchdog->checked)
            sqlite3_interrupt(watchdog->checked);
        g_cond_wait_until(&watchdog->changed, &watchdog->lock, g_get_monotonic_time() + RETRY_US);
    }
    g_mutex_unlock(&watchdog->lock);
    g_thread_join(watchdog->thread);
    if (watchdog->damaged)
        trace_damaged(watchdog->trace, watchdog->fault.text);
    sqlite3_close(watchdog->checked);
    g_mutex_clear(&watchdog->lock);
    g_cond_clear(&watchdog->changed);
    g_free(watchdog);
}
