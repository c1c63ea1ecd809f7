// libc's own versions of the signal functions that the shim interposes.
#pragma once

#include <signal.h>

typedef void (*signal_handler)(int);

struct libc_signals {
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    signal_handler (*signal)(int, signal_handler);
    signal_handler (*sysv_signal)(int, signal_handler);
    int (*sigprocmask)(int, const sigset_t *, sigset_t *);
    int (*pthread_sigmask)(int, const sigset_t *, sigset_t *);
};

const struct libc_signals *libc_signals();
