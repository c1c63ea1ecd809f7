// A library that runs a loop, with a libuv that its host does not link.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static void nap(uv_timer_t *timer) {
    usleep(*(const int *)timer->data * 1000);
}

static void on_stat(uv_fs_t *request) {
    printf("stat: %zd\n", request->result);
    uv_fs_req_cleanup(request);
}

void run_plugin(int nap_ms) {
    uv_loop_t loop;
    uv_timer_t timer = {.data = &nap_ms};
    uv_fs_t request;
    uv_loop_init(&loop);
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, nap, 1, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_fs_stat(&loop, &request, ".", on_stat);
    uv_close((uv_handle_t *)&timer, nullptr);
    uv_run(&loop, UV_RUN_DEFAULT);
    printf("closed: %d\n", uv_loop_close(&loop));
}

static void *run_briefly(void *unused) {
    run_plugin(0);
    return nullptr;
}

// The loader holds its lock meanwhile.
[[gnu::constructor]] static void wait_for_a_loop() {
    pthread_t thread;
    if (getenv("LOOP_WHILE_LOADING") && pthread_create(&thread, nullptr, run_briefly, nullptr) == 0)
        pthread_join(thread, nullptr);
}
