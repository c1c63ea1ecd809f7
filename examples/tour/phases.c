#include <stdio.h>
#include <uv.h>

static void on_close(uv_handle_t *handle) {
    printf("closed %s\n", uv_handle_type_name(handle->type));
}

static void on_timer(uv_timer_t *timer) {
    puts("timer");
    uv_close((uv_handle_t *)timer, on_close);
}

int main() {
    uv_timer_t timer;
    puts("start");
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, 100, 0);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
