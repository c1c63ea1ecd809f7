// One iteration with a million callbacks: a timer starts that many idle handles, which each run
// once.
#include <uv.h>

enum { HANDLES = 1000000 };

static void stop(uv_idle_t *idle) {
    uv_idle_stop(idle);
}

static void start_all(uv_timer_t *timer) {
    static uv_idle_t idles[HANDLES];
    for (int i = 0; i < HANDLES; i++) {
        uv_idle_init(timer->loop, &idles[i]);
        uv_idle_start(&idles[i], stop);
    }
}

int main() {
    uv_timer_t timer;
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, start_all, 20, 0);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
