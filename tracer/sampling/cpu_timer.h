// A timer on a thread's own CPU clock. The kernel raises its signal on the thread's way back to
// user mode, so it never wakes a sleeping thread or cuts a system call short.
//
// The signal is borrowed. The timer pauses while the thread blocks it, and all timers move to
// another signal, or end, before the program's own action for it takes effect.
#pragma once

#include "tracer/thread.h"

#include <signal.h>
#include <time.h>

struct cpu_timer {
    struct thread *thread;
    struct cpu_timer *next;
    pid_t tid;
    clockid_t clock;
    _Atomic int id; // The kernel's; -1 for none.
    _Atomic uint64_t period_ns;
    _Atomic uint64_t blocked_signals; // Bit 0 is signal 1.
    uint64_t paused_with_ns; // Left to run, so that frequent pauses do not put it off for ever.
};

typedef void (*cpu_timer_handler)(int signal, siginfo_t *info, void *context);

// For the calling thread; it starts out stopped. Every timer has the same handler. If there can be
// no timer, the thread's ring says why, and the calls below do nothing.
void cpu_timer_open(struct cpu_timer *timer, struct thread *thread, cpu_timer_handler handler);
void cpu_timer_close(struct cpu_timer *timer);

// 0 stops it. Safe in the handler.
void cpu_timer_set_period(struct cpu_timer *timer, uint64_t period_ns);

// Catches up with changes to the signal mask or action that went past libc's usual functions.
void cpu_timer_check(struct cpu_timer *timer);

// What the interposed functions report, before the change unless noted.
void cpu_timers_yield_signal(int signal);
void cpu_timers_hide_action(struct sigaction *action); // After it was read.
void cpu_timer_mask_changes(int how, const sigset_t *set);
