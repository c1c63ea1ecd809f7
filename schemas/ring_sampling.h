// How a collector samples a thread's stack. A timer on the thread's CPU clock makes the thread copy
// its own registers and stack into a sample area, which the collector reads as it reads the rest of
// the process. Stacks hold secrets, so they stay out of the ring, which is a file.
#pragma once

#include "schemas/loop_state.h"

#include <stdatomic.h>

// In the rings folder, holding a struct sampler_settings. The sampler keeps a POSIX write lock on
// it, so the kernel vouches for its pid.
#define SAMPLER_LOCK_NAME "sampler.lock"

struct sampler_settings {
    uint64_t id; // Random, and never 0.
    uint64_t threshold_ns;
    uint64_t profile;
};

enum {
    SAMPLE_SLOTS = 32,
    SAMPLE_STACK_BYTES = 128 << 10,
    SAMPLE_REGISTERS = 17, // Numbered as DWARF numbers them; the last is the pc.
    // A function keeps its lowest slots in use while it leaves, and a leaf may have no others.
    SAMPLE_RED_ZONE_BYTES = 128,
    SAMPLER_SILENCE_NS = 2000000000, // Without a heartbeat for so long, the thread checks the lock.
};

// Addresses in the traced process. All 0 in a thread without JavaScript.
struct ring_isolate {
    uint32_t v8_major, v8_minor;
    uint64_t exit_fp_at;                 // Holds the frame that left JavaScript for C++, or 0.
    uint64_t c_call_fp_at, c_call_pc_at; // The same for a plain C call, which makes no such frame.
    uint64_t code_start, code_size;      // Generated code.
    uint64_t builtins_start, builtins_size;
};

struct gc_sequence {
    uint32_t any, major; // Each is odd during a collection.
};

struct ring_sampling {
    // Written by the collector.
    _Atomic uint64_t sampler_id, heartbeat_ns;

    // Written by the thread.
    _Atomic uint64_t area; // Its address; 0 before sampling starts.
    _Atomic uint64_t sample_count;
    _Atomic uint64_t followed_id;    // The sampler that the timer runs for; 0 while it is stopped.
    _Atomic uint32_t signal;         // 0 if there is no timer.
    _Atomic uint32_t signal_blocked; // By the thread, so that the timer is paused.
    _Atomic uint32_t gc_any, gc_major;
    uint64_t stack_top;
    struct ring_isolate isolate;
};

struct stack_part {
    uint64_t address, size;
};

struct stack_sample {
    uint64_t time_ns, busy_since_ns;
    uint64_t cpu_ns; // That the thread has used since its timer last fired.
    uint32_t phase, queue;
    struct gc_sequence gc;
    uint64_t exit_fp, c_call_fp, c_call_pc;
    uint64_t registers[SAMPLE_REGISTERS];
    struct stack_part parts[2];
    uint8_t bytes[SAMPLE_STACK_BYTES]; // The parts, one after the other.
};

struct sample_area {
    uint64_t process_key, address; // They prove that this is the process that the ring belongs to.
    struct stack_sample slots[SAMPLE_SLOTS]; // Indexed by the remainder of sample_count.
};

// Chooses what to copy of a stack. Where native frames alone would fill the copy, its second half
// goes to the JavaScript frames that start at `js_fp`.
static inline void plan_stack_parts(struct stack_part parts[2], uint64_t start, uint64_t js_fp,
                                    uint64_t top) {
    enum { HALF = SAMPLE_STACK_BYTES / 2, FRAME_HEADER_BYTES = 64 };
    const uint64_t js_start = js_fp - FRAME_HEADER_BYTES;
    const bool split = js_fp && js_start > start + HALF && js_fp < top;
    const uint64_t room = split ? HALF : SAMPLE_STACK_BYTES;
    parts[0] = (struct stack_part){start, top - start < room ? top - start : room};
    parts[1] = (struct stack_part){0, 0};
    if (split)
        parts[1] = (struct stack_part){js_start, top - js_start < room ? top - js_start : room};
}

// Since when the thread has had no chance to look for I/O; 0 while it waits for it.
static inline uint64_t state_busy_since_ns(const struct loop_state *state, uint64_t start_ticks) {
    uint64_t ticks = state->busy_since_ticks;
    if (!ticks && state->depth && open_span_kind(&state->open[0]) == EVENT_WAIT)
        return 0;
    if (state->starting)
        ticks = start_ticks;
    else if (!ticks && state->phase == PHASE_OUTSIDE)
        ticks = state->phase_start_ticks;
    return ticks << TICK_SHIFT;
}

// How long a loop is busy before sampling starts.
static inline uint64_t sampling_lead_ns(const struct sampler_settings *settings) {
    enum { SHORTEST_NS = 1000000 };
    const uint64_t lead_ns = settings->threshold_ns / 5 * 2;
    return lead_ns > SHORTEST_NS ? lead_ns : SHORTEST_NS;
}

// The time between samples, which grows once a stall is seconds old. The thread and the collector
// keep the same pace, so that computing and sleeping weigh alike.
static inline uint64_t sampling_period_ns(const struct sampler_settings *settings,
                                          uint64_t busy_ns) {
    enum { SHORT_NS = 1000000, USUAL_NS = 4000000, LONG_NS = 64000000, WANTED_SAMPLES = 1024 };
    uint64_t period_ns = settings->threshold_ns < 5 * (uint64_t)USUAL_NS ? SHORT_NS : USUAL_NS;
    while (!settings->profile && period_ns < LONG_NS && busy_ns / WANTED_SAMPLES > period_ns)
        period_ns *= 2;
    return period_ns;
}
