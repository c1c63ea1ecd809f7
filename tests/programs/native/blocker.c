// A timer blocks for 400 ms in an inlined function: computing, or with an argument, asleep.
#include <time.h>
#include <uv.h>

static volatile unsigned long total;
static int sleeps;

[[gnu::always_inline]] static inline void rebuild_index() {
    struct timespec pause = {0, 400000000};
    if (sleeps)
        nanosleep(&pause, nullptr); // <- sleeps
    // clang-format off
    for (const uint64_t end = uv_hrtime() + 400000000; !sleeps && uv_hrtime() < end;)
        for (int i = 0; i < 1000000; i++) total++; // <- computes
    // clang-format on
}

[[gnu::noinline]] static void refresh() {
    rebuild_index(); // <- inlines
    total++;
}

static void on_timer(uv_timer_t *timer) {
    refresh();
    uv_close((uv_handle_t *)timer, nullptr);
}

int main(int count, char **) {
    sleeps = count > 1;
    uv_timer_t timer;
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, 20, 0);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
