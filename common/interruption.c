#include "common/interruption.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
enum { SIGNAL_COUNT = sizeof signals / sizeof *signals };

static struct sigaction before[SIGNAL_COUNT];
static atomic_int received;

static void note_signal(int number) {
    received = number;
}

void defer_interruptions() {
    const struct sigaction action = {.sa_handler = note_signal};
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        sigaction(signals[i], nullptr, &before[i]);
        if (before[i].sa_handler != SIG_IGN) // As under nohup.
            sigaction(signals[i], &action, nullptr);
    }
}

int check_interruption(struct error *err) {
    return received ? error_set(err, "interrupted") : 0;
}

void resume_interruptions() {
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        sigaction(signals[i], &before[i], nullptr);
    if (received)
        raise(received);
}
