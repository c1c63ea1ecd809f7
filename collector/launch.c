#include "collector/launch.h"

#include "collector/environment.h"
#include "collector/group_witness.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct launch {
    const char *program;
    pid_t pid;
    int gate;    // A socket to the process, until it has become the command.
    int signals; // A signalfd.
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
    struct group_witness witness;
    bool ended;
    struct launch_result result;
};

static sigset_t handled_signals() {
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

[[noreturn]] static void become_command(const struct launch *launch, int gate, char *const *command,
                                        char **environment) {
    char go = 0;
    if (recv(gate, &go, sizeof go, 0) <= 0)
        _exit(EXIT_CANNOT_RUN);
    sigaction(SIGCHLD, &launch->inherited_child_action, nullptr);
    sigprocmask(SIG_SETMASK, &launch->inherited_mask, nullptr);
    execvpe(command[0], command, environment);
    const int cause = errno;
    send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void fill_standard_streams() {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
    }
}

static int fork_command(struct launch *launch, char *const *command, char **environment) {
    const sigset_t handled = handled_signals();
    sigprocmask(SIG_BLOCK, &handled, &launch->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch->inherited_child_action);
    launch->signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    int ends[2];
    if (launch->signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    launch->gate = ends[0];
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        become_command(launch, ends[1], command, environment);
    }
    close(ends[1]);
    return launch->pid < 0 ? -1 : 0;
}

struct launch *launch_prepare(const struct launch_options *options, struct error *err) {
    g_auto(GStrv) environment = tracing_environment(options, err);
    if (!environment)
        return nullptr;
    fill_standard_streams();
    struct launch *launch = g_new(struct launch, 1);
    *launch = (struct launch){.program = options->command[0], .gate = -1, .witness.socket = -1};
    if (fork_command(launch, options->command, environment) < 0) {
        error_set(err, "cannot start a process: %s", strerror(errno));
        launch_close(launch, &(struct launch_result){});
        return nullptr;
    }
    witness_start(&launch->witness);
    signal(SIGXFSZ, SIG_IGN); // A limit on file sizes is an error to report.
    return launch;
}

void launch_start(struct launch *launch) {
    int cause = 0;
    if (send(launch->gate, "", 1, MSG_NOSIGNAL) < 0 ||
        recv(launch->gate, &cause, sizeof cause, 0) <= 0)
        return;
    const char *reason = strerror(cause);
    g_autofree char *found = g_find_program_in_path(launch->program);
    if (cause == ENOENT && found)
        reason = "its interpreter was not found";
    else if (cause == ENOENT && !strchr(launch->program, '/'))
        reason = "command not found";
    error_set(&launch->result.remark, "cannot run %s: %s", launch->program, reason);
}

int launch_descriptor(const struct launch *launch) {
    return launch->signals;
}

static void pass_on(const struct launch *launch, const struct signalfd_siginfo *info) {
    const int number = (int)info->ssi_signo;
    const bool has_it = witness_got(&launch->witness, number) && getpgid(launch->pid) == getpgrp();
    if (!has_it && (pid_t)info->ssi_pid != launch->pid)
        kill(launch->pid, number);
}

bool launch_attend(struct launch *launch) {
    for (struct signalfd_siginfo info; read(launch->signals, &info, sizeof info) > 0;) {
        if (info.ssi_signo != SIGCHLD && !launch->ended)
            pass_on(launch, &info);
    }
    launch->ended = launch->ended || waitpid(launch->pid, &launch->result.wait_status, WNOHANG) > 0;
    return launch->ended;
}

void launch_close(struct launch *launch, struct launch_result *result) {
    if (!launch)
        return;
    if (launch->gate >= 0)
        close(launch->gate);
    witness_stop(&launch->witness);
    if (launch->pid > 0 && !launch->ended)
        waitpid(launch->pid, nullptr, 0);
    // What came since the command ended was meant for it, and must not change our exit status.
    for (struct signalfd_siginfo info; read(launch->signals, &info, sizeof info) > 0;)
        continue;
    close(launch->signals);
    sigprocmask(SIG_SETMASK, &launch->inherited_mask, nullptr);
    *result = launch->result;
    g_free(launch);
}

int launch_and_wait(const struct launch_options *options, struct launch_result *result,
                    struct error *err) {
    struct launch *launch = launch_prepare(options, err);
    if (!launch)
        return -1;
    launch_start(launch);
    while (!launch_attend(launch))
        poll(&(struct pollfd){.fd = launch->signals, .events = POLLIN}, 1, -1);
    launch_close(launch, result);
    return 0;
}
