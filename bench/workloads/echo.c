// A libuv server that echoes each request as the body of an HTTP answer, so that wrk can drive it.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static long requests;

static void on_alloc(uv_handle_t *, size_t, uv_buf_t *buffer) {
    static char bytes[65536];
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_close(uv_handle_t *client) {
    free(client);
}

static void on_read(uv_stream_t *client, ssize_t size, const uv_buf_t *buffer) {
    char head[64];
    if (size < 0) {
        uv_close((uv_handle_t *)client, on_close);
    } else if (size > 0) {
        const int length =
            snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %zd\r\n\r\n", size);
        const uv_buf_t parts[] = {{head, (size_t)length}, {buffer->base, (size_t)size}};
        uv_try_write(client, parts, 2);
        requests++;
    }
}

static void on_connection(uv_stream_t *server, int status) {
    uv_tcp_t *client = status == 0 ? malloc(sizeof *client) : nullptr;
    if (!client)
        return;
    uv_tcp_init(server->loop, client);
    uv_accept(server, (uv_stream_t *)client);
    uv_read_start((uv_stream_t *)client, on_alloc, on_read);
}

// As protocol.js has it.
static void on_stdin(uv_poll_t *input, int, int) {
    char byte;
    if (read(STDIN_FILENO, &byte, 1) == 1)
        dprintf(STDOUT_FILENO, "%ld\n", requests);
    else
        uv_stop(input->loop);
}

int main() {
    uv_loop_t *loop = uv_default_loop();
    uv_tcp_t server;
    uv_poll_t input;
    struct sockaddr_in address;
    int size = sizeof address;
    signal(SIGPIPE, SIG_IGN);
    uv_ip4_addr("127.0.0.1", 0, &address);
    uv_tcp_init(loop, &server);
    uv_tcp_bind(&server, (struct sockaddr *)&address, 0);
    uv_listen((uv_stream_t *)&server, 128, on_connection);
    uv_tcp_getsockname(&server, (struct sockaddr *)&address, &size);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    uv_poll_init(loop, &input, 0);
    uv_poll_start(&input, UV_READABLE, on_stdin);
    uv_run(loop, UV_RUN_DEFAULT);
    return 0;
}
