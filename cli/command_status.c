#include "cli/command_status.h"

#include "cli/verb.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { SHELL_SIGNAL_STATUS = 128 };

static void die_of(int number) {
    fflush(nullptr);
    prctl(PR_SET_DUMPABLE, 0); // A core of ours could replace the command's.
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    raise(number);
}

int pass_on_status(const struct launch_result *result) {
    if (result->remark.text[0])
        print_message(result->remark.text);
    if (!WIFSIGNALED(result->wait_status))
        return WEXITSTATUS(result->wait_status);
    die_of(WTERMSIG(result->wait_status));
    return SHELL_SIGNAL_STATUS + WTERMSIG(result->wait_status); // Process 1 cannot kill itself.
}
