#include "tracer/sampling/cpu_timer.h"

#include "tracer/sampling/libc_signals.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000, SIGNAL_CHOICES = 2 };

static struct {
    atomic_flag lock;
    pid_t pid; // A child has copies of all this, or after vfork the very same, but no timers.
    struct cpu_timer *timers;
    cpu_timer_handler handler;
    _Atomic int signal; // 0 for none.
    int choices_tried;
    struct sigaction programs_action;
} all;

static thread_local struct cpu_timer *own_timer;

// Signals stay blocked under the lock, since a handler may call sigaction.
static sigset_t lock_timers() {
    sigset_t every, before;
    sigfillset(&every);
    libc_signals()->pthread_sigmask(SIG_SETMASK, &every, &before);
    while (atomic_flag_test_and_set(&all.lock))
        sched_yield();
    return before;
}

static void unlock_timers(const sigset_t *mask) {
    atomic_flag_clear(&all.lock);
    libc_signals()->pthread_sigmask(SIG_SETMASK, mask, nullptr);
}

static uint64_t signal_bits(const sigset_t *set) {
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits;
}

static bool blocks_signal(uint64_t blocked_signals) {
    const int signal = all.signal;
    return signal && blocked_signals >> (signal - 1) & 1;
}

static struct timespec as_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

// Raw calls, since libc's need librt on older systems and are not safe in a signal handler.
// Returns the time that was left to run.
static uint64_t arm_after(const struct cpu_timer *timer, uint64_t first_ns) {
    const bool blocked = blocks_signal(timer->blocked_signals);
    timer->thread->ring->sampling.signal_blocked = blocked;
    const uint64_t period_ns = blocked ? 0 : timer->period_ns;
    const struct itimerspec next = {as_timespec(period_ns),
                                    as_timespec(period_ns && first_ns ? first_ns : period_ns)};
    struct itimerspec before = {};
    if (timer->id >= 0)
        syscall(SYS_timer_settime, timer->id, 0, &next, &before);
    return (uint64_t)before.it_value.tv_sec * SECOND_NS + (uint64_t)before.it_value.tv_nsec;
}

static void arm(const struct cpu_timer *timer) {
    arm_after(timer, 0);
}

static void delete_timer(struct cpu_timer *timer) {
    const int id = atomic_exchange(&timer->id, -1);
    if (id >= 0)
        syscall(SYS_timer_delete, id);
}

static void degrade(const struct cpu_timer *timer, const char *reason) {
    timer->thread->ring->sampling.signal = 0;
    thread_degrade(timer->thread, "stacks", reason);
}

static void create_timer(struct cpu_timer *timer) {
    // The kernel's struct sigevent; libcs disagree on the name of its thread id.
    const struct {
        union sigval value;
        int signal, notify, tid, padding[11];
    } event = {.signal = all.signal, .notify = SIGEV_THREAD_ID, .tid = timer->tid};
    int id = -1;
    if (!event.signal) {
        degrade(timer, "the program uses both SIGURG and SIGRTMAX-5, so code that computes cannot "
                       "be sampled");
    } else if (syscall(SYS_timer_create, timer->clock, &event, &id) != 0) {
        degrade(timer, "timer_create was refused, so code that computes cannot be sampled");
    } else {
        timer->id = id;
        timer->thread->ring->sampling.signal = (uint32_t)event.signal;
        arm(timer);
    }
}

// SIGURG comes first because a stray one is ignored. Go, for one, wants it for itself.
static void borrow_signal() {
    const int choices[SIGNAL_CHOICES] = {SIGURG, SIGRTMAX - 5};
    struct sigaction ours = {.sa_sigaction = all.handler,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    while (!all.signal && all.choices_tried < SIGNAL_CHOICES) {
        const int signal = choices[all.choices_tried++];
        if (libc_signals()->sigaction(signal, nullptr, &all.programs_action) == 0 &&
            all.programs_action.sa_handler == SIG_DFL &&
            libc_signals()->sigaction(signal, &ours, nullptr) == 0)
            all.signal = signal;
    }
}

static bool signal_is_ours() {
    struct sigaction action;
    return libc_signals()->sigaction(all.signal, nullptr, &action) == 0 &&
           action.sa_sigaction == all.handler;
}

static void move_to_next_signal() {
    for (struct cpu_timer *timer = all.timers; timer; timer = timer->next)
        delete_timer(timer);
    if (signal_is_ours()) {
        // Ignoring a signal discards any that is still on its way to another thread.
        libc_signals()->sigaction(all.signal, &(struct sigaction){.sa_handler = SIG_IGN}, nullptr);
        libc_signals()->sigaction(all.signal, &all.programs_action, nullptr);
    }
    all.signal = 0;
    borrow_signal();
    for (struct cpu_timer *timer = all.timers; timer; timer = timer->next)
        create_timer(timer);
}

// Before POSIX_CPU_TIMERS_TASK_WORK, the signal could come in the middle of a system call.
static bool kernel_defers_timers() {
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    const long major = strtol(system.release, &rest, 10);
    return major > 5 || (major == 5 && *rest == '.' && strtol(rest + 1, nullptr, 10) >= 10);
}

static void forget_parents_timers() {
    atomic_flag_clear(&all.lock);
    all.timers = nullptr;
    all.choices_tried = 0;
    if (all.signal && !signal_is_ours())
        all.signal = 0;
}

void cpu_timer_open(struct cpu_timer *timer, struct thread *thread, cpu_timer_handler handler) {
    *timer = (struct cpu_timer){.thread = thread, .tid = thread->ring->identity.tid, .id = -1};
    own_timer = nullptr;
    if (!kernel_defers_timers()) {
        degrade(timer, "before Linux 5.10 a CPU timer can interrupt system calls, so code that "
                       "computes is not sampled");
        return;
    }
    pthread_getcpuclockid(pthread_self(), &timer->clock);
    const pid_t pid = getpid();
    if (all.pid && all.pid != pid)
        forget_parents_timers();
    const sigset_t mask = lock_timers();
    all.pid = pid;
    all.handler = handler;
    timer->blocked_signals = signal_bits(&mask);
    timer->next = all.timers;
    all.timers = own_timer = timer;
    borrow_signal();
    create_timer(timer);
    unlock_timers(&mask);
}

void cpu_timer_close(struct cpu_timer *timer) {
    if (timer != own_timer || all.pid != getpid())
        return;
    const sigset_t mask = lock_timers();
    own_timer = nullptr;
    delete_timer(timer);
    struct cpu_timer **link = &all.timers;
    while (*link != timer)
        link = &(*link)->next;
    *link = timer->next;
    unlock_timers(&mask);
}

void cpu_timer_set_period(struct cpu_timer *timer, uint64_t period_ns) {
    if (atomic_exchange(&timer->period_ns, period_ns) != period_ns)
        arm(timer);
}

void cpu_timer_check(struct cpu_timer *timer) {
    if (timer->id < 0)
        return;
    const sigset_t mask = lock_timers();
    if (all.signal && !signal_is_ours())
        move_to_next_signal();
    if (atomic_exchange(&timer->blocked_signals, signal_bits(&mask)) != signal_bits(&mask))
        arm(timer);
    unlock_timers(&mask);
}

void cpu_timers_yield_signal(int signal) {
    if (!signal || signal != all.signal || all.pid != getpid())
        return;
    const int saved_errno = errno;
    const sigset_t mask = lock_timers();
    if (signal == all.signal)
        move_to_next_signal();
    unlock_timers(&mask);
    errno = saved_errno;
}

void cpu_timers_hide_action(struct sigaction *action) {
    if (all.handler && action->sa_sigaction == all.handler)
        *action = all.programs_action;
}

// A signal left pending would wake the next ppoll or sigsuspend, or turn up in a signalfd.
void cpu_timer_mask_changes(int how, const sigset_t *set) {
    struct cpu_timer *timer = own_timer;
    if (!timer || (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return;
    const uint64_t before = timer->blocked_signals, bits = signal_bits(set);
    const uint64_t after = how == SIG_BLOCK     ? before | bits
                           : how == SIG_UNBLOCK ? before & ~bits
                                                : bits;
    if (after == before || all.pid != getpid())
        return;
    timer->blocked_signals = after;
    if (blocks_signal(before) != blocks_signal(after)) {
        const int saved_errno = errno;
        timer->paused_with_ns = arm_after(timer, timer->paused_with_ns);
        errno = saved_errno;
    }
}
