#include "tracer/clock.h"

#include "schemas/event.h"
#include "tracer/system.h"

#include <string.h>
#include <time.h>

enum {
    HORIZON_COUNTS = 1 << 22,
    CALIBRATION_NS = 5000000,
    // A reading that took longer was interrupted, so it does not say what the counter was.
    CLEAN_READING_COUNTS = 1000,
    AGREEMENT = 1000, // Two rates agree if they are within one part in this many.
};

static bool counter_is_steady;

void clock_install() {
    char source[16];
    read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                    sizeof source);
    counter_is_steady = strcmp(source, CPU_COUNTER_CLOCK_SOURCE) == 0;
}

uint64_t clock_read_ticks() {
    return read_clock_ns(CLOCK_MONOTONIC) >> TICK_SHIFT;
}

uint64_t clock_thread_cpu_us() {
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID) / 1000;
}

// A rate is used only while the two latest measurements of it agree.
static void calibrate(struct clock *clock, uint64_t counter, uint64_t ns) {
    if (clock->base_ns && counter > clock->base_counter) {
        const double ticks = (double)(ns - clock->base_ns) / (1 << TICK_SHIFT);
        const double rate = ticks / (double)(counter - clock->base_counter);
        const uint64_t scaled = rate < 1 ? (uint64_t)(rate * 0x1p32) : 0;
        const uint64_t slack = scaled / AGREEMENT;
        clock->horizon =
            scaled && scaled - clock->ticks_per_count + slack <= 2 * slack ? HORIZON_COUNTS : 0;
        clock->ticks_per_count = scaled;
    } else {
        clock->horizon = 0;
    }
    clock->base_counter = counter;
    clock->base_ns = ns;
}

uint64_t clock_anchor(struct clock *clock) {
    if (!counter_is_steady)
        return clock_read_ticks();
    const uint64_t before = cpu_counter(), ns = read_clock_ns(CLOCK_MONOTONIC);
    const uint64_t counts = cpu_counter() - before;
    if (counts < CLEAN_READING_COUNTS) {
        clock->anchor_counter = before + counts / 2;
        clock->anchor_ticks = ns >> TICK_SHIFT;
        if (ns - clock->base_ns >= CALIBRATION_NS)
            calibrate(clock, clock->anchor_counter, ns);
    }
    return ns >> TICK_SHIFT;
}
