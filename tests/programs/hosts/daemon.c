// Runs a loop, and then becomes a daemon: it forks, closes every descriptor, and goes on in the
// child. Its log takes the lowest descriptors, which a tracer might think were still its own.
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { LOG_COPIES = 64 };

static void compute(uv_timer_t *timer) {
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        continue;
}

static void nothing(uv_timer_t *timer) {}

static void run_timer(uv_timer_cb callback) {
    uv_loop_t loop;
    uv_timer_t timer;
    uv_loop_init(&loop);
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, callback, 1, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
}

static int serve() {
    setsid();
    closefrom(0);
    for (int i = 0; i < LOG_COPIES; i++)
        open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    run_timer(compute);
    for (int i = 0; i < LOG_COPIES; i++)
        dprintf(i, "%d ", i);
    dprintf(0, "next: %d\n", dup(0));
    return 7;
}

int main() {
    int status;
    unlink("log");
    run_timer(nothing);
    if (fork() == 0)
        return serve();
    wait(&status);
    printf("daemon: %d\n", status);
    fflush(stdout);
    return execlp("cat", "cat", "log", nullptr);
}
