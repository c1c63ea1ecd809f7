#include "collector/stacks/analyst.h"

#include "common/units.h"

enum { BACKLOG_MAX_BYTES = 32 << 20 };

struct errand {
    enum { ERRAND_OPEN, ERRAND_ADD, ERRAND_ASK, ERRAND_CLOSE, ERRAND_FINISH } kind;
    struct casebook *book;
    size_t bytes;
    union {
        struct capture capture;
        struct inquiry inquiry;
    };
};

struct analyst {
    GThread *thread;
    GPtrArray *gathered; // Errands that the caller has not yet passed on.
    GAsyncQueue *batches;
    _Atomic size_t backlog_bytes;
    struct casebook_context context;
    GPtrArray *books;
};

static bool run_errand(struct analyst *analyst, struct errand *errand) {
    analyst->backlog_bytes -= errand->bytes;
    switch (errand->kind) {
    case ERRAND_OPEN:
        g_ptr_array_add(analyst->books, errand->book);
        return true;
    case ERRAND_ADD:
        casebook_add(errand->book, &errand->capture);
        capture_clear(&errand->capture);
        return true;
    case ERRAND_ASK:
        casebook_answer(errand->book, &errand->inquiry);
        return true;
    case ERRAND_CLOSE:
        g_ptr_array_remove_fast(analyst->books, errand->book);
        casebook_close(errand->book);
        return true;
    default:
        return false;
    }
}

static void *run(void *data) {
    struct analyst *analyst = data;
    uint64_t flushed_ns = monotonic_ns();
    for (bool going = true; going;) {
        g_autoptr(GPtrArray) batch =
            analyst->context.options->profile
                ? g_async_queue_timeout_pop(analyst->batches, G_USEC_PER_SEC)
                : g_async_queue_pop(analyst->batches);
        for (guint i = 0; batch && i < batch->len; i++)
            going = run_errand(analyst, batch->pdata[i]);
        if (monotonic_ns() - flushed_ns >= NS_PER_S) {
            flushed_ns = monotonic_ns();
            for (guint i = 0; i < analyst->books->len; i++)
                casebook_flush_profile(analyst->books->pdata[i]);
        }
    }
    return nullptr;
}

struct analyst *analyst_start(const struct sampler_options *options) {
    struct analyst *analyst = g_new0(struct analyst, 1);
    analyst->gathered = g_ptr_array_new_with_free_func(g_free);
    analyst->batches = g_async_queue_new();
    analyst->context = (struct casebook_context){options, symbols_open(), sources_open()};
    analyst->books = g_ptr_array_new();
    analyst->thread = g_thread_new("analyst", run, analyst);
    return analyst;
}

static void hand_in(struct analyst *analyst, const struct errand *errand) {
    analyst->backlog_bytes += errand->bytes;
    g_ptr_array_add(analyst->gathered, g_memdup2(errand, sizeof *errand));
}

void analyst_wake(struct analyst *analyst) {
    if (!analyst->gathered->len)
        return;
    g_async_queue_push(analyst->batches, analyst->gathered);
    analyst->gathered = g_ptr_array_new_with_free_func(g_free);
}

void analyst_finish(struct analyst *analyst) {
    hand_in(analyst, &(struct errand){ERRAND_FINISH});
    analyst_wake(analyst);
    g_thread_join(analyst->thread);
    g_ptr_array_unref(analyst->books);
    sources_close(analyst->context.sources);
    symbols_close(analyst->context.symbols);
    g_async_queue_unref(analyst->batches);
    g_ptr_array_unref(analyst->gathered);
    g_free(analyst);
}

struct casebook *analyst_open_book(struct analyst *analyst, pid_t pid, int64_t loop,
                                   uint32_t features_off) {
    struct casebook *book = casebook_open(&analyst->context, pid, loop, features_off);
    hand_in(analyst, &(struct errand){ERRAND_OPEN, book});
    return book;
}

void analyst_close_book(struct analyst *analyst, struct casebook *book) {
    hand_in(analyst, &(struct errand){ERRAND_CLOSE, book});
    analyst_wake(analyst);
}

bool analyst_add(struct analyst *analyst, struct casebook *book, struct capture *capture) {
    const size_t steps = capture->js.steps ? capture->js.steps->len : 0;
    const size_t bytes =
        sizeof(struct errand) + capture->copy.size + steps * sizeof(struct stack_step);
    if (analyst->backlog_bytes > BACKLOG_MAX_BYTES) {
        capture_clear(capture);
        return false;
    }
    hand_in(analyst, &(struct errand){ERRAND_ADD, book, bytes, .capture = *capture});
    return true;
}

void analyst_ask(struct analyst *analyst, struct casebook *book, const struct inquiry *inquiry) {
    hand_in(analyst, &(struct errand){ERRAND_ASK, book, .inquiry = *inquiry});
    analyst_wake(analyst);
}
