#include "tracer/libuv/registrations.h"

#include "tracer/emit.h"
#include "tracer/libuv/pool.h"
#include "tracer/patch.h"
#include "tracer/sites.h"

#include <string.h>

enum care {
    PLAIN,
    AND_ALLOC, // The argument before the callback is an alloc callback.
    JOB,       // Its second argument is a request that goes to the pool.
    WORK,      // A job, and the argument before the callback is its function.
    TIMER_START,
    TIMER_AGAIN,
    ASYNC_INIT, // These two also serve handles inside the loop itself, which are libuv's own.
    SIGNAL_START,
};

struct registration {
    char name[24];
    uint8_t position; // Of the callback, from 0.
    uint8_t kind;     // enum callback_kind
    uint8_t care;
};

// clang-format off
#define FS(name, position) {"uv_fs_" #name, position, CALLBACK_FS, JOB}
static const struct registration registrations[] = {
    {"uv_timer_start", 1, CALLBACK_TIMER, TIMER_START}, {"uv_timer_again", 0, CALLBACK_TIMER, TIMER_AGAIN},
    {"uv_idle_start", 1, CALLBACK_IDLE}, {"uv_prepare_start", 1, CALLBACK_PREPARE},
    {"uv_check_start", 1, CALLBACK_CHECK}, {"uv_poll_start", 2, CALLBACK_POLL},
    {"uv_close", 1, CALLBACK_CLOSE}, {"uv_tcp_close_reset", 1, CALLBACK_CLOSE},
    {"uv_signal_start", 1, CALLBACK_SIGNAL, SIGNAL_START},
    {"uv_signal_start_oneshot", 1, CALLBACK_SIGNAL, SIGNAL_START},
    {"uv_async_init", 2, CALLBACK_ASYNC, ASYNC_INIT},
    {"uv_fs_event_start", 1, CALLBACK_FS_EVENT}, {"uv_fs_poll_start", 1, CALLBACK_FS_POLL},
    {"uv_listen", 2, CALLBACK_CONNECTION}, {"uv_read_start", 2, CALLBACK_READ, AND_ALLOC},
    {"uv_udp_recv_start", 2, CALLBACK_UDP_RECV, AND_ALLOC}, {"uv_udp_send", 5, CALLBACK_UDP_SEND},
    {"uv_write", 4, CALLBACK_WRITE}, {"uv_write2", 5, CALLBACK_WRITE},
    {"uv_shutdown", 2, CALLBACK_SHUTDOWN}, {"uv_tcp_connect", 3, CALLBACK_CONNECT},
    {"uv_pipe_connect", 3, CALLBACK_CONNECT}, {"uv_pipe_connect2", 5, CALLBACK_CONNECT},
    {"uv_queue_work", 3, CALLBACK_WORK, WORK}, {"uv_getaddrinfo", 2, CALLBACK_GETADDRINFO, JOB},
    {"uv_getnameinfo", 2, CALLBACK_GETNAMEINFO, JOB}, {"uv_random", 5, CALLBACK_RANDOM, JOB},
    FS(access, 4), FS(chmod, 4), FS(chown, 5), FS(close, 3), FS(closedir, 3), FS(copyfile, 5),
    FS(fchmod, 4), FS(fchown, 5), FS(fdatasync, 3), FS(fstat, 3), FS(fsync, 3), FS(ftruncate, 4),
    FS(futime, 3), FS(lchown, 5), FS(link, 4), FS(lstat, 3), FS(lutime, 3), FS(mkdir, 4),
    FS(mkdtemp, 3), FS(mkstemp, 3), FS(open, 5), FS(opendir, 3), FS(read, 6), FS(readdir, 3),
    FS(readlink, 3), FS(realpath, 3), FS(rename, 4), FS(rmdir, 3), FS(scandir, 4), FS(sendfile, 6),
    FS(stat, 3), FS(statfs, 3), FS(symlink, 5), FS(unlink, 3), FS(utime, 3), FS(write, 6),
};
// clang-format on
static_assert(sizeof registrations / sizeof *registrations == REGISTRATION_COUNT, "keep the count");

struct call {
    const struct registration *registration;
    void **arguments, **callback;
};

void registration_intercept(const struct registration *registration, void **arguments,
                            void **stack_arguments);

// Stands in for a missing after-work callback, so that the job's delivery is seen.
static void no_callback() {}

static bool is_libuvs_own(const struct uv_loop *loop, const void *handle) {
    return (uintptr_t)handle - (uintptr_t)loop < sizeof *loop;
}

static void note_timer_again(struct uv_handle *timer) {
    // libuv itself restarts a repeating timer just before its callback, which still needs the time.
    const struct thread *thread = thread_current();
    if (thread && !(thread->run.loop && span_depth(thread) == thread->run.depth))
        timer->due_ms = timer->loop->time_ms + timer->timer.repeat_ms;
}

static void wrap_with_care(void *context) {
    const struct call *call = context;
    void **arguments = call->arguments, **callback = call->callback;
    struct uv_handle *handle = arguments[0];
    switch (call->registration->care) {
    case AND_ALLOC:
        callback[-1] = thunk_for(callback[-1], CALLBACK_ALLOC);
        break;
    case WORK:
        if (!callback[-1])
            return;
        callback[-1] = thunk_for(callback[-1], CALLBACK_POOL_WORK);
        *callback = *callback ? *callback : no_callback;
        pool_submit(arguments[1], callback[-1]);
        break;
    case JOB:
        if (arguments[1])
            pool_submit(arguments[1], nullptr);
        break;
    case TIMER_START:
        if (!is_thunk(*callback))
            handle->due_ms = handle->loop->time_ms + (uintptr_t)arguments[2];
        break;
    case TIMER_AGAIN:
        note_timer_again(handle);
        return;
    case ASYNC_INIT:
        if (is_libuvs_own(arguments[0], arguments[1]))
            return;
        break;
    case SIGNAL_START:
        if (is_libuvs_own(handle->loop, handle))
            return;
        break;
    default:
        break;
    }
    *callback = thunk_for(*callback, call->registration->kind);
}

// To libuv a NULL callback means "none" or "synchronous", so NULL stays NULL.
EVERY_EVENT CODE_KEEPS_VECTORS void registration_intercept(const struct registration *registration,
                                                           void **arguments,
                                                           void **stack_arguments) {
    const uint32_t position = registration->position;
    void **callback = position < CODE_REGISTER_ARGUMENTS
                          ? &arguments[position]
                          : &stack_arguments[position - CODE_REGISTER_ARGUMENTS];
    if (!*callback && registration->care != WORK)
        return;
    void *known =
        registration->care == PLAIN ? known_thunk(*callback, registration->kind) : nullptr;
    if (known)
        *callback = known;
    else
        code_call_keeping_vectors(wrap_with_care,
                                  &(struct call){registration, arguments, callback});
}

// The exit callback comes in a structure that is not ours to change, so it is swapped afterwards.
static int spawn_hook(struct uv_loop *loop, struct uv_handle *process, const void *options,
                      intptr_t, intptr_t, const struct library *library) {
    const int result = library->spawn(loop, process, options);
    if (result == 0)
        process->callback = thunk_for(process->callback, CALLBACK_EXIT);
    return result;
}

void registrations_name(struct symbol *symbols) {
    for (size_t i = 0; i < REGISTRATION_COUNT; i++)
        symbols[i].name = registrations[i].name;
}

const struct symbol *registration_named(const struct symbol *symbols, const char *name) {
    while (strcmp(symbols->name, name) != 0)
        symbols++;
    return symbols;
}

bool registrations_hook(struct library *library, const struct symbol *symbols,
                        const struct symbol *spawn) {
    bool complete =
        !spawn->address || patch_detour_with(spawn, spawn_hook, library, (void **)&library->spawn);
    for (size_t i = 0; i < REGISTRATION_COUNT; i++)
        complete &= !symbols[i].address || patch_intercept(&symbols[i], &registrations[i]);
    return complete;
}
