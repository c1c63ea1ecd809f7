// Events for seeds: a loop that starts, stalls once, does a little of everything, and ends.
#pragma once

#include "common/units.h"
#include "schemas/fold.h"
#include "schemas/notes.h"

#include <glib.h>

constexpr uint64_t SEED_START_TICKS = NS_PER_S >> TICK_SHIFT;
constexpr uint64_t SEED_THRESHOLD_NS = 2 * NS_PER_MS;

static inline struct loop_state seed_state() {
    return (struct loop_state){.ticks = SEED_START_TICKS,
                               .busy_since_ticks = SEED_START_TICKS,
                               .phase_start_ticks = SEED_START_TICKS,
                               .phase = PHASE_STARTUP,
                               .starting = true};
}

#define WITH(...)                                                                                  \
    .operands = (const uint64_t[]){__VA_ARGS__},                                                   \
    .operand_count = sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

#define NOTE(topic, words, ...)                                                                    \
    {EVENT_NOTE, WITH(NOTE_##topic, 0, __VA_ARGS__), .text = (words),                              \
     .text_length = sizeof(words) - 1}

// Returns the words, for g_array_unref.
static inline GArray *seed_words() {
    uint64_t sync[EVENT_MAX_OPERANDS], resync[EVENT_MAX_OPERANDS];
    const struct loop_state state = seed_state();
    const struct loop_state later = {SEED_START_TICKS + 2 * ns_to_ticks(SEED_THRESHOLD_NS),
                                     .phase = PHASE_OUTSIDE};
    const struct event events[] = {
        {EVENT_SYNC, .operands = sync, .operand_count = state_to_operands(&state, sync)},
        NOTE(PLACE, "f\0a.js\0setTimeout", 1, 2, 3, 1, 1, 1),
        NOTE(QUEUED, "Timeout\0f", 1, 1, TASK_TIMER, ORIGIN_PROGRAM, 1, 0, 0, 1),
        NOTE(QUEUED, "Immediate\0g", 2, 2, TASK_IMMEDIATE, ORIGIN_PROGRAM, 1),
        NOTE(HOLDS, "TCPWRAP", 3, 3, TASK_IO, ORIGIN_ON_BEHALF, 1),
        {EVENT_STARTED, WITH(10)},
        {EVENT_RUN, WITH(900)},
        {EVENT_ITERATION, PHASE_TIMERS},
        {EVENT_CALLBACK, callback_argument(1, PHASE_TIMERS), WITH(5)},
        NOTE(BEGIN, "Timeout\0f", 1, 1, TASK_TIMER, ORIGIN_PROGRAM, 1, 0, 0, 1, 1000),
        NOTE(CALLERS, "module", 16),
        NOTE(WRITE, "text\n", 1, 1, ROUTE_DIRECT, 0),
        NOTE(END, "", 0),
        {EVENT_DRAIN, QUEUE_MICROTASK},
        {EVENT_GC, GC_MAJOR},
        {EVENT_NESTED_RUN, RUN_SAME_LOOP, .leaves = true},
        {EVENT_LEAVE, 3, .leaves = true},
        {EVENT_WAIT, wait_argument(WAIT_TIMER, true, 500), .leaves = true, WITH(500)},
        {EVENT_JOB, job_argument(JOB_FS, 2), .leaves = true, WITH(90, 60, 30, 1)},
        {EVENT_PHASE, PHASE_CHECK},
        NOTE(BEGIN, "Immediate\0g", 2, 2, TASK_IMMEDIATE, ORIGIN_PROGRAM, 1),
        {EVENT_ALIVE, WITH(1, 13, 2, 0)},
        {EVENT_RUN_END, 1, WITH(1000)},
        {EVENT_SWITCH, WITH(0)},
        {EVENT_GAP, WITH(7)},
        {EVENT_SYNC, .operands = resync, .operand_count = state_to_operands(&later, resync)},
        {EVENT_END, WITH(2000)},
    };
    GArray *words = g_array_new(false, false, sizeof(uint32_t));
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        uint32_t encoded[EVENT_MAX_WORDS];
        const uint64_t ticks = events[i].kind == EVENT_GC ? ns_to_ticks(SEED_THRESHOLD_NS) : 99;
        g_array_append_vals(words, encoded,
                            (guint)(event_encode(encoded, &events[i], ticks) - encoded));
    }
    return words;
}
