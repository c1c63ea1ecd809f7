// Preloaded, this hides a pause from the monotonic clock, as a suspend does, while the processor's
// counter runs on and the wall clock leaps. The file $SUSPEND_FILE holds the pause in nanoseconds.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000, LEAP_S = 3600 };

static const volatile int64_t *hidden_ns;
static int (*real)(clockid_t, struct timespec *);

[[gnu::constructor]] static void start() {
    const int file = open(getenv("SUSPEND_FILE"), O_RDONLY);
    hidden_ns = mmap(nullptr, sizeof *hidden_ns, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    real = dlsym(RTLD_NEXT, "clock_gettime");
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!real)
        start();
    const int result = real(clock, time);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
        const int64_t ns = time->tv_sec * SECOND_NS + time->tv_nsec - *hidden_ns;
        *time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    } else if (clock == CLOCK_REALTIME && *hidden_ns) {
        time->tv_sec += LEAP_S;
    }
    return result;
}
