// Computes in a timer callback while doing, as its argument says, what a sampling signal could
// upset. Prints how often something that it did not ask for happened.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

static volatile sig_atomic_t surprises;
static volatile unsigned checksum;

static uint64_t cpu_us() {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

[[gnu::noinline]] static void compute(uint64_t duration_us) {
    for (const uint64_t end_us = cpu_us() + duration_us; cpu_us() < end_us;) {
        for (unsigned i = 0; i < 20000; i++)
            checksum = checksum * 31 + i;
    }
}

static void count_signal(int) {
    surprises++;
}

static void sleep_often() {
    for (int i = 0; i < 300; i++) {
        compute(700);
        surprises += nanosleep(&(struct timespec){.tv_nsec = 200000}, nullptr) != 0;
        surprises += poll(nullptr, 0, i % 10 == 0) != 0;
    }
}

static void take_signal(int signal) {
    struct sigaction before;
    if (sigaction(signal, nullptr, &before) == 0)
        surprises += before.sa_handler != SIG_DFL;
    if (sigaction(signal, &(struct sigaction){.sa_handler = count_signal}, &before) == 0)
        surprises += before.sa_handler != SIG_DFL;
}

static void take_one_signal() {
    compute(60000);
    take_signal(SIGURG);
    compute(200000);
    raise(SIGURG);
    surprises--;
}

static void take_every_signal() {
    compute(60000);
    for (int signal = SIGRTMAX; signal >= SIGURG; signal--)
        take_signal(signal);
    compute(200000);
}

static void reset_every_signal() {
    compute(60000);
    for (int number = 1; number <= SIGRTMAX; number++)
        signal(number, SIG_DFL);
    compute(200000);
}

static void block_and_wait() {
    sigset_t every, none, pending;
    sigfillset(&every);
    sigemptyset(&none);
    for (int i = 0; i < 12; i++) {
        compute(15000);
        pthread_sigmask(SIG_SETMASK, &every, nullptr);
        compute(10000);
        sigpending(&pending);
        surprises += sigismember(&pending, SIGURG);
        surprises += ppoll(nullptr, 0, &(struct timespec){.tv_nsec = 100000}, &none) != 0;
        sigprocmask(SIG_UNBLOCK, &every, nullptr);
    }
}

static void fork_and_exec() {
    compute(60000);
    if (fork() == 0) {
        take_signal(SIGURG);
        compute(50000);
        _exit(surprises);
    }
    int status;
    wait(&status);
    surprises += status != 0;
    compute(60000);
    char script[96];
    snprintf(script, sizeof script, "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; echo %d",
             surprises);
    execl("/bin/sh", "sh", "-c", script, nullptr);
}

static void count_armed_timers() {
    struct itimerspec setting;
    for (int id = 0; id < 8; id++)
        surprises += syscall(SYS_timer_gettime, id, &setting) == 0 && setting.it_interval.tv_nsec;
}

static void hide_memory() {
    compute(200000);
}

static void on_timer(uv_timer_t *timer) {
    ((void (*)())timer->data)();
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)();
    } modes[] = {{"sleep", sleep_often},          {"take-one", take_one_signal},
                 {"take-all", take_every_signal}, {"reset", reset_every_signal},
                 {"block", block_and_wait},       {"exec", fork_and_exec},
                 {"hide", hide_memory},           {"armed", count_armed_timers}};
    uv_timer_t timer = {};
    for (size_t i = 0; count == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(arguments[1], modes[i].name) == 0)
            timer.data = (void *)modes[i].run;
    }
    if (!timer.data)
        return 2;
    if (timer.data == (void *)hide_memory)
        prctl(PR_SET_DUMPABLE, 0);
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, on_timer, 50, 0);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    printf("%d\n", surprises);
    return 0;
}
