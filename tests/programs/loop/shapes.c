// Unusual ways to run loops. The argument picks one; each blocks once, for 150 ms, in `block`.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static uv_timer_t timers[2];
static uv_loop_t other;
static jmp_buf escape;

static uint64_t cpu_ms() {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void block(uv_timer_t *timer) {
    for (const uint64_t end = cpu_ms() + 150; cpu_ms() < end;)
        continue;
}

static void nothing(uv_timer_t *timer) {}

static void run_timer(uv_loop_t *loop, uv_timer_cb callback, uint64_t timeout_ms) {
    uv_timer_t *timer = calloc(1, sizeof *timer);
    uv_timer_init(loop, timer);
    uv_update_time(loop);
    uv_timer_start(timer, callback, timeout_ms, 0);
    uv_run(loop, UV_RUN_DEFAULT);
}

static void wait_in_other_loop(uv_timer_t *timer) {
    run_timer(&other, nothing, 150);
}

static void wait_in_same_loop(uv_timer_t *timer) {
    run_timer(timer->loop, nothing, 300);
    block(timer);
}

static void jump_out(uv_timer_t *timer) {
    longjmp(escape, 1);
}

static void fork_and_go_on(uv_timer_t *timer) {
    int status;
    if (fork() == 0) {
        uv_loop_fork(timer->loop);
        uv_timer_start(timer, block, 20, 0);
    } else if (wait(&status) < 0 || status != 0) {
        abort();
    }
}

static void close_everything(uv_timer_t *timer) {
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    uv_loop_init(&other);
}

static void *run_on_thread(void *unused) {
    run_timer(&other, block, 10);
    return nullptr;
}

static void repeat_and_block(uv_timer_t *timer) {
    static int calls;
    if (++calls == 1)
        block(timer);
    else
        uv_timer_stop(timer);
}

int main(int count, char **arguments) {
    uv_loop_t *loop = uv_default_loop();
    const char *shape = arguments[1];
    pthread_t thread;
    uv_loop_init(&other);
    if (!strcmp(shape, "nested-other")) {
        run_timer(loop, wait_in_other_loop, 10);
    } else if (!strcmp(shape, "nested-same")) {
        run_timer(loop, wait_in_same_loop, 10);
    } else if (!strcmp(shape, "two-loops")) {
        run_timer(loop, nothing, 5);
        run_timer(&other, block, 5);
        run_timer(loop, nothing, 5);
    } else if (!strcmp(shape, "longjmp")) {
        if (!setjmp(escape))
            run_timer(loop, jump_out, 5);
        run_timer(loop, block, 5);
    } else if (!strcmp(shape, "fork")) {
        run_timer(loop, fork_and_go_on, 5);
    } else if (!strcmp(shape, "daemon")) {
        run_timer(loop, nothing, 5);
        close_everything(nullptr);
        run_timer(&other, block, 5);
    } else if (!strcmp(shape, "thread")) {
        run_timer(loop, nothing, 5);
        pthread_create(&thread, nullptr, run_on_thread, nullptr);
        pthread_join(thread, nullptr);
    } else if (!strcmp(shape, "outside")) {
        run_timer(loop, nothing, 5);
        usleep(300000);
        run_timer(loop, nothing, 5);
        block(nullptr);
        run_timer(loop, nothing, 5);
    } else if (!strcmp(shape, "repeat")) {
        uv_timer_init(loop, &timers[0]);
        uv_timer_start(&timers[0], repeat_and_block, 10, 10);
        uv_run(loop, UV_RUN_DEFAULT);
    }
    puts(shape);
    return 0;
}
