// Leaves uv_run to sleep and then to compute, and turns between two loops many times.
#include <time.h>
#include <uv.h>

enum { TURNS = 2000, SLEEP_MS = 400, COMPUTE_MS = 150 };

static long cpu_ms() {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void idle(uv_idle_t *) {}

int main() {
    static uv_loop_t loops[2];
    static uv_idle_t idlers[2];
    for (int i = 0; i < 2; i++) {
        uv_loop_init(&loops[i]);
        uv_idle_init(&loops[i], &idlers[i]);
        uv_idle_start(&idlers[i], idle);
    }
    uv_run(&loops[0], UV_RUN_NOWAIT);
    uv_sleep(SLEEP_MS);
    uv_run(&loops[0], UV_RUN_NOWAIT);
    for (const long end_ms = cpu_ms() + COMPUTE_MS; cpu_ms() < end_ms;)
        continue;
    for (int turn = 0; turn < 2 * TURNS; turn++)
        uv_run(&loops[turn % 2], UV_RUN_NOWAIT);
    return 0;
}
