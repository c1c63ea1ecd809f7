#include "collector/daemon/outlet.h"

#include "common/text.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { MAX_QUEUED_BYTES = 1 << 20, CLOSING_WAIT_S = 1 };

struct outlet {
    struct pollfd target;
    pthread_t thread;
    char *writing; // The thread's own.

    GMutex lock; // Guards the rest.
    GCond changed;
    GQueue lines;
    size_t queued_bytes;
    bool closing;
};

static char *pop_line(struct outlet *outlet) {
    char *line = g_queue_pop_head(&outlet->lines);
    outlet->queued_bytes -= line ? strlen(line) : 0;
    return line;
}

// NULL once the outlet is closing and empty.
static char *await_line(struct outlet *outlet) {
    g_mutex_lock(&outlet->lock);
    while (!outlet->lines.length && !outlet->closing)
        g_cond_wait(&outlet->changed, &outlet->lock);
    char *line = pop_line(outlet);
    g_mutex_unlock(&outlet->lock);
    return line;
}

// The only place where the thread can be cancelled. It holds no lock here.
static void write_whole(struct pollfd *target, const char *text) {
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    for (size_t left = strlen(text); left;) {
        const ssize_t written = write(target->fd, text, left);
        if (written > 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(target, 1, -1);
        } else if (errno != EINTR) {
            break;
        }
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
}

static void *write_lines(void *context) {
    struct outlet *outlet = context;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    while ((outlet->writing = await_line(outlet))) {
        write_whole(&outlet->target, outlet->writing);
        g_free(outlet->writing);
    }
    return nullptr;
}

struct outlet *outlet_open(int fd) {
    struct outlet *outlet = g_new0(struct outlet, 1);
    outlet->target = (struct pollfd){.fd = fd, .events = POLLOUT};
    g_mutex_init(&outlet->lock);
    g_cond_init(&outlet->changed);
    if (pthread_create(&outlet->thread, nullptr, write_lines, outlet) != 0)
        g_error("cannot start a thread");
    return outlet;
}

void outlet_close(struct outlet *outlet) {
    if (!outlet)
        return;
    g_mutex_lock(&outlet->lock);
    outlet->closing = true;
    g_cond_signal(&outlet->changed);
    g_mutex_unlock(&outlet->lock);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_WAIT_S;
    if (pthread_timedjoin_np(outlet->thread, nullptr, &deadline) != 0) {
        pthread_cancel(outlet->thread);
        pthread_join(outlet->thread, nullptr);
    }
    g_free(outlet->writing);
    g_queue_clear_full(&outlet->lines, g_free);
    g_mutex_clear(&outlet->lock);
    g_cond_clear(&outlet->changed);
    g_free(outlet);
}

unsigned outlet_write(struct outlet *outlet, const char *line) {
    g_mutex_lock(&outlet->lock);
    unsigned dropped = 0;
    for (; outlet->queued_bytes > MAX_QUEUED_BYTES; dropped++)
        g_free(pop_line(outlet));
    g_queue_push_tail(&outlet->lines, g_strconcat(line, "\n", nullptr));
    outlet->queued_bytes += strlen(line) + 1;
    g_mutex_unlock(&outlet->lock);
    g_cond_signal(&outlet->changed);
    return dropped;
}

void outlet_say(struct outlet *outlet, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = text_escape(g_strdelimit(text, "\n", ' '), false);
    g_autofree char *line = g_strconcat("uvtrace: ", safe, nullptr);
    outlet_write(outlet, line);
}
