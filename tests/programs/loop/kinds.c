// Runs one callback of each kind that needs the outside world, and each kind of pool job.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

static uv_loop_t *loop;
static uv_tcp_t server, client, accepted;
static uv_udp_t udp;

#define CLOSE(handle) uv_close((uv_handle_t *)(handle), nullptr)

static void on_signal(uv_signal_t *handle, int number) {
    CLOSE(handle);
}
static void on_async(uv_async_t *handle) {
    CLOSE(handle);
}
static void on_poll(uv_poll_t *handle, int status, int events) {
    CLOSE(handle);
}
static void on_exit_(uv_process_t *handle, int64_t status, int number) {
    CLOSE(handle);
}
static void on_fs_event(uv_fs_event_t *handle, const char *name, int events, int status) {
    if (!uv_is_closing((uv_handle_t *)handle))
        CLOSE(handle);
}
static void on_fs_poll(uv_fs_poll_t *handle, int status, const uv_stat_t *was,
                       const uv_stat_t *is) {
    CLOSE(handle);
}
static void on_shutdown(uv_shutdown_t *request, int status) {
    CLOSE(&client);
}
static void on_udp_send(uv_udp_send_t *request, int status) {}
static void on_fs(uv_fs_t *request) {
    uv_fs_req_cleanup(request);
}
static void on_address(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
    uv_freeaddrinfo(found);
}
static void on_name(uv_getnameinfo_t *request, int status, const char *host, const char *service) {}
static void on_random(uv_random_t *request, int status, void *bytes, size_t size) {}
static void nap(uv_work_t *request) {
    uv_sleep(60); // Unlike usleep, it outlasts the SIGCHLD that may come to this thread.
}
static void on_napped(uv_work_t *request, int status) {}

static void on_alloc(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
    static char bytes[64];
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_udp_recv(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer,
                        const struct sockaddr *from, unsigned flags) {
    printf("received %zd bytes, flags %u\n", size, flags);
    CLOSE(handle);
}

static void on_connection(uv_stream_t *handle, int status) {
    uv_tcp_init(loop, &accepted);
    uv_accept(handle, (uv_stream_t *)&accepted);
    CLOSE(&accepted);
    CLOSE(handle);
}

static void on_connect(uv_connect_t *request, int status) {
    static uv_shutdown_t shutdown_request;
    uv_shutdown(&shutdown_request, request->handle, on_shutdown);
}

static void start_network() {
    static uv_connect_t connect_request;
    static uv_udp_send_t send_request;
    struct sockaddr_in any, bound;
    int size = sizeof bound;
    uv_ip4_addr("127.0.0.1", 0, &any);
    uv_tcp_init(loop, &server);
    uv_tcp_bind(&server, (struct sockaddr *)&any, 0);
    uv_listen((uv_stream_t *)&server, 1, on_connection);
    uv_tcp_getsockname(&server, (struct sockaddr *)&bound, &size);
    uv_tcp_init(loop, &client);
    uv_tcp_connect(&connect_request, &client, (struct sockaddr *)&bound, on_connect);
    uv_udp_init(loop, &udp);
    uv_udp_bind(&udp, (struct sockaddr *)&any, 0);
    uv_udp_getsockname(&udp, (struct sockaddr *)&bound, &size);
    uv_udp_recv_start(&udp, on_alloc, on_udp_recv);
    uv_udp_send(&send_request, &udp, &(uv_buf_t){"abc", 3}, 1, (struct sockaddr *)&bound,
                on_udp_send);
}

static void start_jobs() {
    static uv_work_t naps[3];
    static uv_fs_t times, reading, synchronous;
    static uv_getaddrinfo_t address;
    static uv_getnameinfo_t name;
    static uv_random_t randomness;
    static char bytes[8];
    struct sockaddr_in local;
    uv_queue_work(loop, &naps[0], nap, on_napped);
    uv_queue_work(loop, &naps[1], nap, on_napped);
    uv_queue_work(loop, &naps[2], nap, nullptr);
    const int file = uv_fs_open(loop, &synchronous, "watched", O_CREAT | O_RDWR, 0600, nullptr);
    uv_fs_utime(loop, &times, "watched", 1000, 2000, on_fs);
    uv_fs_read(loop, &reading, file, &(uv_buf_t){bytes, 1}, 1, 0, on_fs);
    uv_getaddrinfo(loop, &address, on_address, "127.0.0.1", nullptr, nullptr);
    uv_ip4_addr("127.0.0.1", 80, &local);
    uv_getnameinfo(loop, &name, on_name, (struct sockaddr *)&local, NI_NUMERICHOST);
    uv_random(loop, &randomness, bytes, sizeof bytes, 0, on_random);
}

int main() {
    uv_signal_t signal_handle;
    uv_async_t async;
    uv_poll_t poll;
    uv_process_t process;
    uv_fs_event_t event;
    uv_fs_poll_t file_poll;
    int ends[2];
    loop = uv_default_loop();
    uv_signal_init(loop, &signal_handle);
    uv_signal_start(&signal_handle, on_signal, SIGUSR1);
    raise(SIGUSR1);
    uv_async_init(loop, &async, on_async);
    uv_async_send(&async);
    uv_pipe(ends, 0, 0);
    uv_poll_init(loop, &poll, ends[1]);
    uv_poll_start(&poll, UV_WRITABLE, on_poll);
    uv_spawn(loop, &process,
             &(uv_process_options_t){on_exit_, "true", (char *[]){"true", nullptr}});
    uv_fs_event_init(loop, &event);
    uv_fs_event_start(&event, on_fs_event, ".", 0);
    uv_fs_poll_init(loop, &file_poll);
    uv_fs_poll_start(&file_poll, on_fs_poll, "missing", 1000);
    start_network();
    start_jobs();
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop);
}
