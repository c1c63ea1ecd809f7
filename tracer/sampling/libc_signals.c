#include "tracer/sampling/libc_signals.h"

#include "tracer/interpose.h"
#include "tracer/sampling/cpu_timer.h"

// Another library's constructor may get here before ours has run.
const struct libc_signals *libc_signals() {
    static struct libc_signals found;
    static atomic_bool complete;
    if (!atomic_load_explicit(&complete, memory_order_acquire)) {
        FIND_NEXT(found.sigaction, "sigaction");
        FIND_NEXT(found.signal, "signal");
#ifdef __GLIBC__
        FIND_NEXT(found.sysv_signal, "__sysv_signal");
#endif
        FIND_NEXT(found.sigprocmask, "sigprocmask");
        FIND_NEXT(found.pthread_sigmask, "pthread_sigmask");
        atomic_store_explicit(&complete, true, memory_order_release);
    }
    return &found;
}

// The first call could otherwise come from a signal handler, where dlsym is not safe.
[[gnu::constructor]] static void find_libc_signals() {
    libc_signals();
}

INTERPOSED int sigaction(int signal, const struct sigaction *action, struct sigaction *before) {
    if (action)
        cpu_timers_yield_signal(signal);
    const int result = libc_signals()->sigaction(signal, action, before);
    if (result == 0 && before)
        cpu_timers_hide_action(before);
    return result;
}

static signal_handler set_handler(signal_handler (*set)(int, signal_handler), int signal,
                                  signal_handler handler) {
    cpu_timers_yield_signal(signal);
    struct sigaction before = {.sa_handler = set(signal, handler)};
    cpu_timers_hide_action(&before);
    return before.sa_handler;
}

INTERPOSED signal_handler signal(int signal, signal_handler handler) {
    return set_handler(libc_signals()->signal, signal, handler);
}

#ifdef __GLIBC__
// What signal() means in a program compiled as strict ISO C.
INTERPOSED signal_handler __sysv_signal(int signal, signal_handler handler) {
    return set_handler(libc_signals()->sysv_signal, signal, handler);
}
#endif

INTERPOSED int sigprocmask(int how, const sigset_t *set, sigset_t *before) {
    if (set)
        cpu_timer_mask_changes(how, set);
    return libc_signals()->sigprocmask(how, set, before);
}

INTERPOSED int pthread_sigmask(int how, const sigset_t *set, sigset_t *before) {
    if (set)
        cpu_timer_mask_changes(how, set);
    return libc_signals()->pthread_sigmask(how, set, before);
}
