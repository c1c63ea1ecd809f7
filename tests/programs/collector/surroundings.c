// Runs a loop, and prints what a process inherits: its signal settings and its descriptors.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <uv.h>

int main() {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, nullptr, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, nullptr, &action);
        printf("signal %d: %d %d\n", number, sigismember(&blocked, number),
               action.sa_handler == SIG_IGN);
    }
    for (int fd = 0; fd < 100; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("descriptor %d\n", fd);
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    printf("files %lu\n", files.rlim_cur);
    open("/dev/null", O_RDONLY); // libuv's own descriptors must not be standard ones.
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
