// What threads do to each other. The argument picks one thing.
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static const char *shape;
static sem_t holding, forked;

static void nothing(uv_timer_t *timer) {}

static void leave_thread(uv_timer_t *timer) {
    pthread_exit("left");
}

static void run_timer(uv_timer_cb callback) {
    uv_loop_t loop;
    uv_timer_t timer;
    uv_loop_init(&loop);
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, callback, 1, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
}

// After the request to cancel, this thread reaches no cancellation point of its own.
static void *run_and_be_cancelled(void *unused) {
    run_timer(strcmp(shape, "exit-in-callback") == 0 ? leave_thread : nothing);
    pthread_cancel(pthread_self());
    if (strcmp(shape, "cancel-then-exit") == 0)
        exit(0);
    if (strcmp(shape, "cancel-then-signal") == 0)
        raise(SIGURG);
    return "returned";
}

static int hold_loader(struct dl_phdr_info *module, size_t size, void *unused) {
    sem_post(&holding);
    sem_wait(&forked);
    return 1;
}

static void *list_modules(void *unused) {
    dl_iterate_phdr(hold_loader, nullptr);
    return "listed";
}

// The child inherits the loader's lock, held by a thread that it does not have.
static void fork_and_run() {
    sem_wait(&holding);
    if (fork() == 0) {
        alarm(10);
        run_timer(nothing);
        _exit(0);
    }
    sem_post(&forked);
    int status;
    wait(&status);
    printf("child: %d\n", status);
}

int main(int count, char **arguments) {
    shape = arguments[1];
    puts(shape);
    fflush(stdout);
    const int forks = strcmp(shape, "fork-while-listing") == 0;
    pthread_t thread;
    void *result;
    sem_init(&holding, 0, 0);
    sem_init(&forked, 0, 0);
    run_timer(nothing);
    pthread_create(&thread, nullptr, forks ? list_modules : run_and_be_cancelled, nullptr);
    if (forks)
        fork_and_run();
    pthread_join(thread, &result);
    puts(result == PTHREAD_CANCELED ? "cancelled" : result);
    return 0;
}
