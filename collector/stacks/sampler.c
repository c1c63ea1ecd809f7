#include "collector/stacks/sampler.h"

#include "collector/stacks/watch.h"
#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

constexpr uint64_t BATCH_NS = 100 * NS_PER_MS;

struct order {
    enum { DO_WATCH, DO_NUDGE, DO_ASK, DO_UNWATCH, DO_STOP } kind;
    struct watch *watch;
    struct stall_question question;
};

struct sampler {
    struct sampler_options options;
    char *lock_path;
    int lock_file;
    GThread *thread;
    GAsyncQueue *orders;

    // The thread's own.
    GPtrArray *watches;
    uint64_t batch_start_ns;
    struct probe_context context;
};

static bool obey(struct sampler *sampler, const struct order *order) {
    switch (order->kind) {
    case DO_WATCH:
        watch_begin(order->watch);
        g_ptr_array_add(sampler->watches, order->watch);
        return true;
    case DO_NUDGE:
        watch_nudge(order->watch);
        return true;
    case DO_ASK:
        watch_ask(order->watch, &order->question);
        return true;
    case DO_UNWATCH:
        g_ptr_array_remove_fast(sampler->watches, order->watch);
        return true;
    default:
        return false;
    }
}

// Returns when a watch is due next.
static uint64_t tick_watches(struct sampler *sampler) {
    const uint64_t now_ns = monotonic_ns();
    uint64_t due_ns = UINT64_MAX;
    for (guint i = 0; i < sampler->watches->len; i++) {
        const uint64_t watch_due_ns = watch_tick(sampler->watches->pdata[i], now_ns);
        due_ns = MIN(due_ns, watch_due_ns);
    }
    if (now_ns - sampler->batch_start_ns >= BATCH_NS) {
        analyst_wake(sampler->context.analyst);
        sampler->batch_start_ns = now_ns;
    }
    return due_ns;
}

static struct order *wait_for_order(struct sampler *sampler, uint64_t due_ns) {
    if (due_ns == UINT64_MAX)
        return g_async_queue_pop(sampler->orders);
    const uint64_t now_ns = monotonic_ns();
    return g_async_queue_timeout_pop(sampler->orders,
                                     due_ns > now_ns ? (due_ns - now_ns) / NS_PER_US + 1 : 0);
}

static void *run(void *data) {
    struct sampler *sampler = data;
    for (bool going = true; going;) {
        g_autofree struct order *order = wait_for_order(sampler, tick_watches(sampler));
        going = !order || obey(sampler, order);
    }
    return nullptr;
}

// The lock comes last: a thread that sees it may rely on the settings.
int sampler_announce_again(struct sampler *sampler, struct error *err) {
    if (sampler->options.features_off >> FEATURE_STACKS & 1)
        return 0;
    if (sampler->lock_file >= 0)
        close(sampler->lock_file);
    const struct sampler_settings *settings = &sampler->context.settings;
    unlink(sampler->lock_path);
    sampler->lock_file = open(sampler->lock_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (sampler->lock_file < 0 ||
        write(sampler->lock_file, settings, sizeof *settings) != sizeof *settings ||
        fcntl(sampler->lock_file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return error_set(err, "cannot write %s: %s", sampler->lock_path, strerror(errno));
    return 0;
}

// Signals are for the owner's thread, except those that a fault raises.
static void start_threads(struct sampler *sampler) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    sampler->orders = g_async_queue_new();
    sampler->watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_end);
    sampler->context.room.symbols = symbols_open();
    sampler->context.analyst = analyst_start(&sampler->options);
    sampler->thread = g_thread_new("sampler", run, sampler);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

struct sampler *sampler_open(const struct sampler_options *options, struct error *err) {
    struct sampler *sampler = g_new0(struct sampler, 1);
    sampler->options = *options;
    sampler->lock_path = g_build_filename(options->rings_folder, SAMPLER_LOCK_NAME, nullptr);
    sampler->lock_file = -1;
    sampler->context.features_off = options->features_off;
    sampler->context.settings = (struct sampler_settings){
        .id = (uint64_t)g_random_int() << 32 | g_random_int() | 1,
        .threshold_ns = store_threshold_ns(options->store),
        .profile = options->profile,
    };
    if (sampler_announce_again(sampler, err) < 0) {
        sampler_close(sampler);
        return nullptr;
    }
    start_threads(sampler);
    return sampler;
}

static void send_order(struct sampler *sampler, const struct order *order) {
    g_async_queue_push(sampler->orders, g_memdup2(order, sizeof *order));
}

void sampler_close(struct sampler *sampler) {
    if (!sampler)
        return;
    if (sampler->thread) {
        send_order(sampler, &(struct order){DO_STOP});
        g_thread_join(sampler->thread);
        g_ptr_array_unref(sampler->watches);
        analyst_finish(sampler->context.analyst);
        symbols_close(sampler->context.room.symbols);
        g_async_queue_unref(sampler->orders);
    }
    if (sampler->lock_file >= 0) {
        unlink(sampler->lock_path);
        close(sampler->lock_file);
    }
    g_free(sampler->lock_path);
    g_free(sampler);
}

struct watch *sampler_watch(struct sampler *sampler, struct ring_header *ring, pid_t pid,
                            int64_t loop) {
    struct watch *watch = watch_new(&sampler->context, ring, pid, loop);
    send_order(sampler, &(struct order){DO_WATCH, watch});
    return watch;
}

void sampler_unwatch(struct sampler *sampler, struct watch *watch) {
    if (!watch)
        return;
    watch_detach(watch);
    send_order(sampler, &(struct order){DO_UNWATCH, watch});
}

void sampler_nudge(struct sampler *sampler, struct watch *watch) {
    send_order(sampler, &(struct order){DO_NUDGE, watch});
}

void sampler_ask(struct sampler *sampler, struct watch *watch,
                 const struct stall_question *question) {
    send_order(sampler, &(struct order){DO_ASK, watch, *question});
}
