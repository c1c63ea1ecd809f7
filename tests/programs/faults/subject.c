// subject [MS]: runs a loop on each of two threads, computes for so long in the first, and prints
// what a tracer might have disturbed. It exits with status 7.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static uint64_t compute_ms;

static uint64_t cpu_ms() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void compute(uv_timer_t *timer) {
    errno = EDOM;
    for (const uint64_t end = cpu_ms() + compute_ms; cpu_ms() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
    printf("errno kept: %d\n", errno == EDOM);
    printf("slept: %d\n", usleep(1000));
}

static void greet(uv_timer_t *timer) {
    puts("second loop");
}

static void on_stat(uv_fs_t *request) {
    printf("stat: %zd\n", request->result);
    uv_fs_req_cleanup(request);
}

static void run(uv_loop_t *loop, uv_timer_cb callback) {
    uv_timer_t timer;
    uv_fs_t request;
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, callback, 1, 0);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_fs_stat(loop, &request, ".", on_stat);
    uv_close((uv_handle_t *)&timer, nullptr);
    uv_run(loop, UV_RUN_DEFAULT);
}

static void *run_second(void *loop) {
    run(loop, greet);
    return nullptr;
}

static void print_surroundings() {
    sigset_t blocked = {}, pending = {};
    sigprocmask(SIG_BLOCK, nullptr, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {};
        sigaction(number, nullptr, &action);
        if (action.sa_handler || sigismember(&blocked, number) || sigismember(&pending, number))
            printf("signal %d is in use\n", number);
    }
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d is open\n", descriptor);
    }
}

int main(int count, char **arguments) {
    compute_ms = count > 1 ? atoi(arguments[1]) : 0;
    uv_loop_t first, second;
    pthread_t thread;
    if (uv_loop_init(&first) != 0 || uv_loop_init(&second) != 0)
        return 1;
    run(&first, compute);
    if (pthread_create(&thread, nullptr, run_second, &second) != 0)
        return 2;
    pthread_join(thread, nullptr);
    print_surroundings();
    printf("closed: %d %d\n", uv_loop_close(&first), uv_loop_close(&second));
    return 7;
}
