// Prints in each way that C has, from each place that a libuv program can.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

static volatile int calls; // Counted after each call, so that none is a tail call.

static void on_signal(int number) {
    calls += (int)write(STDERR_FILENO, "handler\n", 8) + number;
}

static void work(uv_work_t *request) {
    printf("pool %d\n", request != nullptr);
    calls++;
}

static void after_work(uv_work_t *request, int status) {
    fprintf(stdout, "after %d %d\n", request != nullptr, status);
    calls++;
}

static void on_timer(uv_timer_t *timer) {
    static uv_work_t request;
    printf("timer %d", calls);
    putchar('!');
    fputs("\nsecond\n", stdout);
    errno = ENOENT;
    perror("third");
    dprintf(STDERR_FILENO, "fourth %m\n");
    raise(SIGUSR1);
    uv_queue_work(timer->loop, &request, work, after_work);
}

static void on_idle(uv_idle_t *idle) {
    uv_idle_stop(idle);
    puts("tail");
}

int main() {
    uv_timer_t timer;
    uv_idle_t idle;
    puts("before");
    signal(SIGUSR1, on_signal);
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, 100, 0);
    uv_idle_init(uv_default_loop(), &idle);
    uv_idle_start(&idle, on_idle);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    puts("last");
    return 3;
}
