#include "collector/collector.h"

#include "collector/host_process.h"
#include "common/units.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

// A shim that finds this symbol stays off, so the collector never traces its own loop.
[[gnu::visibility("default"), gnu::used]] const bool uvtrace_untraced = true;

// Whatever the threshold, a burst of events must be seen before it fills a ring.
enum { MAX_POLL_NS = 25 * NS_PER_MS, MAX_SILENT_POLL_NS = 45 * NS_PER_MS };

struct followed {
    char *name;
    struct traced_thread *thread;
    struct ring_glance glance;
    uint64_t due_ns;
};

struct collector {
    struct collector_options options;
    uv_timer_t timer;
    uv_poll_t news;
    int news_fd; // An inotify descriptor; -1 if the user has run out of them.
    int open_handles;
    uint64_t polled_ns, flush_due_ns;
    GArray *followed;
    GHashTable *places; // In that array, plus one, by name.
    bool started;
    size_t threads_seen;
    char *untraced_reason;
    struct tracing tracing;
};

static struct followed *followed_at(const struct collector *collector, guint index) {
    return &g_array_index(collector->followed, struct followed, index);
}

static struct followed *find_followed(const struct collector *collector, const char *name) {
    const guint place = GPOINTER_TO_UINT(g_hash_table_lookup(collector->places, name));
    return place ? followed_at(collector, place - 1) : nullptr;
}

static void note_untraced(struct collector *collector, const char *reason) {
    g_free(collector->untraced_reason);
    collector->untraced_reason = g_strdup(reason);
    store_notice(collector->options.store, "A program ran untraced: %s.", reason);
}

static void follow(struct collector *collector, const char *name) {
    struct ring_file file;
    const int failure = ring_file_open(&file, collector->options.folder->fd, name);
    if (failure == EINVAL)
        note_untraced(collector, "its ring is damaged, or from another version of uvtrace");
    else if (failure && failure != ENOENT)
        note_untraced(collector, strerror(failure));
    if (failure)
        return;
    if (!shares_our_clock(&file.header->identity)) {
        note_untraced(collector,
                      "its clock is that of another time namespace, so run uvtrace there");
        unlinkat(collector->options.folder->fd, name, 0);
        ring_file_close(&file);
        return;
    }
    const struct followed added = {
        g_strdup(name), traced_thread_open(&collector->tracing, &file, name, collector->started)};
    g_array_append_val(collector->followed, added);
    g_hash_table_insert(collector->places, added.name, GUINT_TO_POINTER(collector->followed->len));
    collector->threads_seen++;
}

static void unfollow(struct collector *collector, guint index, uint64_t now_ns) {
    const struct followed gone = *followed_at(collector, index);
    g_array_remove_index_fast(collector->followed, index);
    g_hash_table_remove(collector->places, gone.name);
    if (index < collector->followed->len)
        g_hash_table_insert(collector->places, followed_at(collector, index)->name,
                            GUINT_TO_POINTER(index + 1));
    if (traced_thread_close(gone.thread, now_ns))
        unlinkat(collector->options.folder->fd, gone.name, 0);
    g_free(gone.name);
}

static void consider(struct collector *collector, const char *name) {
    if (g_str_has_suffix(name, RING_SUFFIX) && !find_followed(collector, name))
        follow(collector, name);
    else if (g_str_has_prefix(name, UNTRACED_PREFIX) &&
             unlinkat(collector->options.folder->fd, name, 0) == 0)
        note_untraced(collector, name + strlen(UNTRACED_PREFIX));
}

void collector_scan(struct collector *collector) {
    g_autoptr(GPtrArray) names = rings_folder_list(collector->options.folder);
    for (guint i = 0; i < names->len; i++)
        consider(collector, names->pdata[i]);
}

static void flush_all(struct collector *collector, uint64_t now_ns) {
    for (guint i = collector->followed->len; i-- > 0;) {
        if (!traced_thread_flush(followed_at(collector, i)->thread, now_ns))
            unfollow(collector, i, now_ns);
    }
    struct store *store = collector->options.store;
    struct store_job *job = store_job_new(JOB_URGENT);
    JOB_SQL(job, "UPDATE trace SET end_ns = max(end_ns, ?), complete = 0",
            SQL_INT(store_time_ns(store, now_ns)));
    store_submit(store, job);
    collector->flush_due_ns = now_ns + NS_PER_S;
    if (collector->options.on_second)
        collector->options.on_second(collector->options.observer.context);
}

// Wake-ups are most of an idle collector's cost. While every ring is silent, one that stays on
// waits as long as it can without being late for a stall.
static uint64_t longest_wait_ns(const struct collector *collector, bool silent) {
    const uint64_t threshold_ns = store_threshold_ns(collector->options.store);
    if (!collector->followed->len && collector->news_fd >= 0)
        return NS_PER_S;
    if (silent && collector->options.only_near_stalls)
        return MIN(threshold_ns / 10 * 9, MAX_SILENT_POLL_NS);
    return MIN(threshold_ns / 2, MAX_POLL_NS);
}

// Returns when to do it again.
static uint64_t poll_threads(struct collector *collector, uint64_t now_ns, bool before_flush) {
    uint64_t next_ns = UINT64_MAX;
    bool all_silent = true;
    for (guint i = collector->followed->len; i-- > 0;) {
        struct followed *followed = followed_at(collector, i);
        const bool silent = ring_is_silent(&followed->glance);
        all_silent &= silent;
        if (!silent || followed->due_ns <= now_ns) {
            followed->due_ns = traced_thread_poll(followed->thread, now_ns,
                                                  now_ns - collector->polled_ns, before_flush);
            followed->glance = traced_thread_glance(followed->thread);
        }
        if (followed->due_ns)
            next_ns = MIN(next_ns, followed->due_ns);
        else
            unfollow(collector, i, now_ns);
    }
    collector->polled_ns = now_ns;
    return MIN(next_ns, now_ns + longest_wait_ns(collector, all_silent));
}

static void on_timer(uv_timer_t *timer) {
    struct collector *collector = timer->data;
    if (collector->news_fd < 0)
        collector_scan(collector);
    // Before any ring is read: a loop whose last event is older has been as it is until now.
    const uint64_t now_ns = monotonic_ns();
    const bool flushes = now_ns + MAX_POLL_NS >= collector->flush_due_ns;
    const uint64_t next_ns = poll_threads(collector, now_ns, flushes);
    if (flushes)
        flush_all(collector, now_ns);
    // The loop's time is still that of its wake-up, so the work above does not add to the wait.
    const uint64_t wait_ms = (next_ns - MIN(next_ns, now_ns) + NS_PER_MS - 1) / NS_PER_MS;
    uv_timer_start(timer, on_timer, MAX(wait_ms, 1), 0);
}

static void take_news(struct collector *collector, const struct inotify_event *event) {
    struct followed *known = event->len ? find_followed(collector, event->name) : nullptr;
    if (event->mask & IN_Q_OVERFLOW) {
        collector_scan(collector);
    } else if (known) {
        traced_thread_suspect(known->thread, monotonic_ns());
        known->due_ns = 0;
    } else if (event->len &&
               (event->mask & IN_MOVED_TO || !g_str_has_suffix(event->name, RING_SUFFIX))) {
        consider(collector, event->name);
    }
}

// A ring is announced by getting its name, and its end by the last close: the writer's mapping.
static void read_news(uv_poll_t *news, int, int) {
    struct collector *collector = news->data;
    alignas(struct inotify_event) char buffer[16384];
    const ssize_t size = read(collector->news_fd, buffer, sizeof buffer);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        take_news(collector, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    uv_timer_start(&collector->timer, on_timer, 0, 0);
}

static int watch_folder(const struct collector *collector) {
    return inotify_add_watch(collector->news_fd, collector->options.folder->path,
                             IN_MOVED_TO | IN_CREATE | IN_CLOSE_WRITE | IN_DONT_FOLLOW);
}

int collector_rewatch(struct collector *collector, struct error *err) {
    watch_folder(collector);
    collector_scan(collector);
    return sampler_announce_again(collector->tracing.sampler, err);
}

static void listen_for_news(struct collector *collector, uv_loop_t *loop) {
    collector->news_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (collector->news_fd < 0)
        return;
    if (watch_folder(collector) < 0 ||
        uv_poll_init(loop, &collector->news, collector->news_fd) < 0) {
        close(collector->news_fd);
        collector->news_fd = -1;
        return;
    }
    collector->news.data = collector;
    collector->open_handles++;
    uv_poll_start(&collector->news, UV_READABLE, read_news);
}

static void prepare_process() {
    struct rlimit files; // Each ring holds a descriptor.
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    // Chunks come and go all the time, and fresh pages for each would cost more than the folding.
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

struct collector *collector_open(uv_loop_t *loop, const struct collector_options *options,
                                 struct error *err) {
    prepare_process();
    const struct sampler_options sampling = {.store = options->store,
                                             .rings_folder = options->folder->path,
                                             .profile = options->profile,
                                             .features_off = options->features_off,
                                             .on_answer = options->on_answer,
                                             .context = options->observer.context};
    struct sampler *sampler = sampler_open(&sampling, err);
    if (!sampler)
        return nullptr;
    struct collector *collector = g_new0(struct collector, 1);
    collector->options = *options;
    collector->tracing.store = options->store;
    collector->tracing.sampler = sampler;
    collector->tracing.site_names = site_names_open(options->store);
    collector->tracing.observer = options->observer;
    collector->tracing.only_near_stalls = options->only_near_stalls;
    collector->tracing.resumes = options->resumes;
    collector->flush_due_ns = monotonic_ns() + NS_PER_S / 4;
    collector->followed = g_array_new(FALSE, FALSE, sizeof(struct followed));
    collector->places = g_hash_table_new(g_str_hash, g_str_equal);
    uv_timer_init(loop, &collector->timer);
    collector->timer.data = collector;
    collector->open_handles = 1;
    listen_for_news(collector, loop);
    collector_scan(collector);
    collector->started = true;
    uv_timer_start(&collector->timer, on_timer, 0, 0);
    return collector;
}

static void on_closed(uv_handle_t *handle) {
    struct collector *collector = handle->data;
    if (--collector->open_handles)
        return;
    if (collector->news_fd >= 0)
        close(collector->news_fd);
    g_free(collector->untraced_reason);
    g_free(collector);
}

void collector_close(struct collector *collector) {
    if (!collector)
        return;
    const uint64_t now_ns = monotonic_ns();
    for (guint i = collector->followed->len; i-- > 0;) {
        traced_thread_suspect(followed_at(collector, i)->thread, now_ns);
        unfollow(collector, i, now_ns);
    }
    sampler_close(collector->tracing.sampler);
    site_names_close(collector->tracing.site_names);
    g_array_unref(collector->followed);
    g_hash_table_unref(collector->places);
    uv_close((uv_handle_t *)&collector->timer, on_closed);
    if (collector->news_fd >= 0)
        uv_close((uv_handle_t *)&collector->news, on_closed);
}

size_t collector_threads_seen(const struct collector *collector) {
    return collector->threads_seen;
}

size_t collector_threads_followed(const struct collector *collector) {
    return collector->followed->len;
}

const char *collector_untraced_reason(const struct collector *collector) {
    return collector->untraced_reason;
}
