#include "collector/daemon/hook.h"

#include "collector/environment.h"
#include "common/units.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// A burst of three, and then one in ten seconds.
enum { BURST = 3, INTERVAL_S = 10, TIME_LIMIT_S = 30, CLOSING_WAIT_S = 1, CHECK_EVERY_US = 20000 };

struct hook {
    const char *command;
    char **environment;
    struct outlet *messages;
    GThreadPool *threads;
    _Atomic uint64_t last_chance_ns;
    GMutex lock;
    uint64_t paid_until_ns; // Each run moves it on by one interval.
};

// A file, not a pipe, so that a command that never reads holds nothing up.
static int input_of(const char *json) {
    const int fd = memfd_create("stall", MFD_CLOEXEC);
    if (fd >= 0 && dprintf(fd, "%s\n", json) >= 0)
        lseek(fd, 0, SEEK_SET);
    return fd;
}

// Returns 0 or an errno.
static int start(const struct hook *hook, int input_fd, pid_t *pid) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    const char *const words[] = {"sh", "-c", hook->command, nullptr};
    const int failure =
        posix_spawn(pid, "/bin/sh", &files, &attributes, (char *const *)words, hook->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static void await(struct hook *hook, pid_t pid) {
    const uint64_t deadline_ns = monotonic_ns() + TIME_LIMIT_S * NS_PER_S;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        const uint64_t now_ns = monotonic_ns();
        if (now_ns > deadline_ns || now_ns > hook->last_chance_ns) {
            kill(-pid, SIGKILL);
            waitpid(pid, nullptr, 0);
            outlet_say(hook->messages, "the --on-stall command took too long, and was killed");
            return;
        }
        g_usleep(CHECK_EVERY_US);
    }
    if (WIFSIGNALED(status))
        outlet_say(hook->messages, "the --on-stall command died of signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status))
        outlet_say(hook->messages, "the --on-stall command exited with %d", WEXITSTATUS(status));
}

static void run_once(void *data, void *context) {
    g_autofree char *json = data;
    struct hook *hook = context;
    pid_t pid = 0;
    const int input_fd = input_of(json);
    const int failure = input_fd < 0 ? errno : start(hook, input_fd, &pid);
    if (input_fd >= 0)
        close(input_fd);
    if (failure)
        outlet_say(hook->messages, "cannot run the --on-stall command: %s", strerror(failure));
    else if (pid > 0)
        await(hook, pid);
}

struct hook *hook_open(const char *command, struct outlet *messages) {
    struct hook *hook = g_new0(struct hook, 1);
    hook->command = command;
    hook->environment = untraced_environment(); // A stall of its own must not run it again.
    hook->messages = messages;
    hook->last_chance_ns = UINT64_MAX;
    // As many as can be running at once, given the rate and the time limit.
    hook->threads =
        g_thread_pool_new(run_once, hook, BURST + TIME_LIMIT_S / INTERVAL_S, TRUE, nullptr);
    g_mutex_init(&hook->lock);
    return hook;
}

void hook_close(struct hook *hook) {
    if (!hook)
        return;
    hook->last_chance_ns = monotonic_ns() + CLOSING_WAIT_S * NS_PER_S;
    g_thread_pool_free(hook->threads, FALSE, TRUE);
    g_strfreev(hook->environment);
    g_mutex_clear(&hook->lock);
    g_free(hook);
}

bool hook_run(struct hook *hook, const char *json) {
    const uint64_t now_ns = monotonic_ns(), interval_ns = INTERVAL_S * NS_PER_S;
    g_mutex_lock(&hook->lock);
    const bool allowed = hook->paid_until_ns <= now_ns + (BURST - 1) * interval_ns;
    if (allowed)
        hook->paid_until_ns = MAX(hook->paid_until_ns, now_ns) + interval_ns;
    g_mutex_unlock(&hook->lock);
    if (allowed)
        g_thread_pool_push(hook->threads, g_strdup(json), nullptr);
    return allowed;
}
