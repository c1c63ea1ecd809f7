// One thread that runs two loops in turn: 30 iterations of one, and 60 of the other.
#include <uv.h>

static void on_idle(uv_idle_t *) {}

int main() {
    static uv_loop_t loops[2];
    static uv_idle_t idles[2];
    for (int i = 0; i < 2; i++) {
        uv_loop_init(&loops[i]);
        uv_idle_init(&loops[i], &idles[i]);
        uv_idle_start(&idles[i], on_idle);
    }
    for (int turn = 0; turn < 90; turn++)
        uv_run(&loops[turn % 3 != 0], UV_RUN_NOWAIT);
    return 0;
}
