#include "collector/group_witness.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Whoever signals uvtrace by its name must not hit the witness as well.
static void change_name() {
    static const char name[] = "signal-witness";
    g_autofree char *arguments = nullptr;
    size_t size = 0;
    if (g_file_get_contents("/proc/self/cmdline", &arguments, &size, nullptr) && size)
        strncpy(program_invocation_name, name, size - 1);
    prctl(PR_SET_NAME, name);
}

[[noreturn]] static void testify(int socket) {
    change_name();
    dup2(socket, 0);
    closefrom(1);
    for (int number = 0; recv(0, &number, sizeof number, 0) == (ssize_t)sizeof number;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        const bool got = sigtimedwait(&only, nullptr, &(struct timespec){}) == number;
        send(0, &got, sizeof got, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct group_witness *witness) {
    int ends[2];
    *witness = (struct group_witness){.socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    witness->pid = fork();
    if (witness->pid == 0)
        testify(ends[1]);
    close(ends[1]);
    witness->socket = ends[0];
    const struct timeval patience = {.tv_sec = 1}; // Someone may have stopped it.
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

bool witness_got(const struct group_witness *witness, int signal_number) {
    bool got = false;
    return send(witness->socket, &signal_number, sizeof signal_number, MSG_NOSIGNAL) > 0 &&
           recv(witness->socket, &got, sizeof got, 0) > 0 && got;
}

void witness_stop(struct group_witness *witness) {
    if (witness->socket >= 0)
        close(witness->socket);
    if (witness->pid > 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, nullptr, 0);
    }
}
