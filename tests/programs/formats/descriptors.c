// Usage: descriptors close|closefrom|close_range
// Does what a daemon does: closes all its descriptors and opens files under the same numbers. Then
// it runs a busy loop, forks a child that runs another, and checks that its files are untouched.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { FILES = 64, PARENT_TURNS = 5000, CHILD_TURNS = 70 };

static void on_idle(uv_idle_t *idle) {
    if (--*(int *)idle->data == 0)
        uv_close((uv_handle_t *)idle, nullptr);
}

static void run_loop(int turns) {
    uv_loop_t loop;
    uv_idle_t idle = {.data = &turns};
    uv_loop_init(&loop);
    uv_idle_init(&loop, &idle);
    uv_idle_start(&idle, on_idle);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static void close_all(const char *how) {
    if (strcmp(how, "closefrom") == 0)
        closefrom(3);
    else if (strcmp(how, "close_range") == 0)
        close_range(3, ~0U, 0);
    else
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
}

int main(int count, char **arguments) {
    const int own = open("/dev/null", O_RDONLY);
    close_all(count > 1 ? arguments[1] : "close");
    if (fcntl(own, F_GETFD) >= 0)
        return 3;
    int files[FILES];
    for (int i = 0; i < FILES; i++)
        files[i] = open("untouched", O_WRONLY | O_CREAT | O_APPEND, 0600);

    run_loop(PARENT_TURNS);
    if (fork() == 0) {
        run_loop(CHILD_TURNS);
        exit(0);
    }
    int status = 0;
    wait(&status);

    for (int i = 0; i < FILES; i++) {
        struct stat file;
        if (fstat(files[i], &file) < 0 || !S_ISREG(file.st_mode) || file.st_size)
            return 4;
    }
    puts("unharmed");
    return status != 0;
}
