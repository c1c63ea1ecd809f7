// Runs a callback in every phase. Each prints its phase and its name.
//   phases default|once|nowait
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

static uv_timer_t timer;
static uv_idle_t idle;
static uv_prepare_t prepare;
static uv_check_t check;
static uv_pipe_t writer, reader, full;
static uv_write_t write_request, stuck_request;
static uv_buf_t byte = {"x", 1};
static int writes;

static void on_close(uv_handle_t *handle) {
    puts("closing on_close");
}

static void on_cancelled(uv_write_t *request, int status) {
    puts("closing on_cancelled");
}

static void on_alloc(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
    static char bytes[64];
    *buffer = uv_buf_init(bytes, sizeof bytes);
    puts("poll on_alloc");
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    puts("poll on_read");
}

// A write that completes at once is called back as pending, so this chain outlasts 8 passes.
static void on_write(uv_write_t *request, int status) {
    puts("pending on_write");
    if (++writes < 20)
        uv_write(request, (uv_stream_t *)&writer, &byte, 1, on_write);
}

static void on_idle(uv_idle_t *handle) {
    puts("idle on_idle");
    uv_close((uv_handle_t *)handle, nullptr);
}

static void on_timer(uv_timer_t *handle) {
    puts("timers on_timer");
    uv_idle_start(&idle, on_idle);
    uv_write(&write_request, (uv_stream_t *)&writer, &byte, 1, on_write);
}

static void on_prepare(uv_prepare_t *handle) {
    puts("prepare on_prepare");
}

static void on_check(uv_check_t *handle) {
    puts("check on_check");
    if (writes < 20)
        return;
    uv_handle_t *quiet[] = {(void *)&prepare, (void *)&check, (void *)&reader, (void *)&writer,
                            (void *)&full};
    for (int i = 0; i < 5; i++)
        uv_close(quiet[i], nullptr);
    uv_close((uv_handle_t *)&timer, on_close);
}

static void open_pair(uv_loop_t *loop, uv_pipe_t *one, uv_pipe_t *other) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    uv_pipe_init(loop, one, 0);
    uv_pipe_open(one, ends[0]);
    if (other) {
        uv_pipe_init(loop, other, 0);
        uv_pipe_open(other, ends[1]);
    }
}

int main(int count, char **arguments) {
    static char plenty[4 << 20];
    uv_loop_t *loop = uv_default_loop();
    open_pair(loop, &writer, &reader);
    open_pair(loop, &full, nullptr);
    uv_read_start((uv_stream_t *)&reader, on_alloc, on_read);
    uv_write(&stuck_request, (uv_stream_t *)&full, &(uv_buf_t){plenty, sizeof plenty}, 1,
             on_cancelled);
    uv_idle_init(loop, &idle);
    uv_prepare_init(loop, &prepare);
    uv_prepare_start(&prepare, on_prepare);
    uv_check_init(loop, &check);
    uv_check_start(&check, on_check);
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, on_timer, 0, 0);
    const uv_run_mode mode = !strcmp(arguments[1], "once")     ? UV_RUN_ONCE
                             : !strcmp(arguments[1], "nowait") ? UV_RUN_NOWAIT
                                                               : UV_RUN_DEFAULT;
    while (uv_run(loop, mode))
        continue;
    return uv_loop_close(loop);
}
