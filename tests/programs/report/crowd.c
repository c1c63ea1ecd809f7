// Runs COUNT check callbacks in one iteration. One of them, in the middle, takes 30 ms.
#include <stdlib.h>
#include <uv.h>

static void work_for(uint64_t ns) {
    for (const uint64_t end = uv_hrtime() + ns; uv_hrtime() < end;)
        continue;
}

static void quick(uv_check_t *) {
    work_for(200);
}

static void slow(uv_check_t *) {
    work_for(30000000);
}

int main(int argc, char **argv) {
    const long count = argc > 1 ? atol(argv[1]) : 1;
    static uv_check_t *checks;
    checks = calloc((size_t)count, sizeof *checks);
    for (long i = 0; i < count; i++) {
        uv_check_init(uv_default_loop(), &checks[i]);
        uv_check_start(&checks[i], i == count / 2 ? slow : quick);
    }
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    return 0;
}
