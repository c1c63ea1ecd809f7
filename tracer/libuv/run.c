#include "tracer/emit.h"
#include "tracer/libuv/alive.h"
#include "tracer/libuv/library.h"
#include "tracer/node/startup.h"

// Reading the thread's CPU time is a system call, so it is skipped where it cannot be off by more.
enum { CPU_READING_TICKS = 100000 >> TICK_SHIFT };

// Time outside uv_run counts only as far as the thread computes, so the edges carry its CPU time.
static void emit_edge(struct thread *thread, enum event_kind kind, uint32_t argument, bool with_cpu,
                      uint64_t ticks) {
    struct outermost_loops *outermost = &thread->outermost;
    if (with_cpu) {
        outermost->cpu_us = clock_thread_cpu_us();
        outermost->cpu_read_ticks = ticks;
    }
    emit_event(
        thread,
        &(struct event){kind, argument, .operand_count = with_cpu, .operands = &outermost->cpu_us},
        ticks);
}

static bool was_away(const struct thread *thread, uint64_t ticks) {
    const struct loop_state *state = &thread->ring->state;
    return state->phase == PHASE_OUTSIDE && ticks - state->phase_start_ticks >= CPU_READING_TICKS;
}

static uint32_t slot_of(struct thread *thread, const struct uv_loop *loop) {
    struct outermost_loops *outermost = &thread->outermost;
    for (uint32_t slot = 0; slot < outermost->count; slot++) {
        if (outermost->loops[slot] == loop)
            return slot;
    }
    if (outermost->count == RING_MAX_LOOPS)
        thread_degrade(thread, "loops",
                       "this thread runs more than 8 loops, and the eighth stands for the rest");
    else
        outermost->count++;
    outermost->loops[outermost->count - 1] = loop;
    return outermost->count - 1;
}

static void switch_loop(struct thread *thread, uint32_t slot, uint64_t ticks) {
    struct loop_state *state = &thread->ring->state, *states = thread->outermost.states;
    const uint64_t operand = slot;
    emit_event(thread, &(struct event){EVENT_SWITCH, .operand_count = 1, .operands = &operand},
               ticks);
    states[state->slot % RING_MAX_LOOPS] = *state;
    if (!states[slot].ticks)
        states[slot] = (struct loop_state){.ticks = ticks,
                                           .iteration_start_ticks = ticks,
                                           .phase_start_ticks = ticks,
                                           .phase = PHASE_OUTSIDE,
                                           .slot = slot};
    *state = states[slot];
    states[slot].ticks = ticks;
    uint64_t operands[EVENT_MAX_OPERANDS];
    const uint32_t count = state_to_operands(&states[slot], operands);
    emit_event(thread, &(struct event){EVENT_SYNC, .operand_count = count, .operands = operands},
               ticks);
}

static void enter_outermost(struct thread *thread, const struct run *run, uint64_t ticks) {
    const struct loop_state *state = &thread->ring->state;
    if (state->starting) {
        for (const struct library_gap *gap = run->library->gaps;
             gap < run->library->gaps + MAX_LIBRARY_GAPS && gap->feature; gap++)
            thread_degrade(thread, gap->feature, gap->reason);
        if (!startup_continues(thread, ticks))
            emit_event(thread, &(struct event){.kind = EVENT_STARTED}, ticks);
    }
    const uint32_t slot = slot_of(thread, run->loop);
    const bool switches = slot != state->slot;
    if (switches)
        switch_loop(thread, slot, ticks);
    // What the thread computed for another loop is that loop's, so it is not counted again here.
    emit_edge(thread, EVENT_RUN, run->mode, !switches && was_away(thread, ticks), ticks);
}

static void leave_outermost(struct thread *thread, struct uv_loop *loop, bool alive) {
    const uint64_t ticks = stamp(thread);
    if (loop)
        alive_look_after_run(thread, loop, ticks);
    const bool reads_cpu = ticks - thread->outermost.cpu_read_ticks >= CPU_READING_TICKS;
    emit_edge(thread, EVENT_RUN_END, alive, reads_cpu, ticks);
}

// A longjmp or an exception has left uv_run without coming back through the hook.
static void abandon_run(struct thread *thread) {
    emit_unwind(thread, 0);
    if (thread->ring->state.iteration)
        leave_outermost(thread, nullptr, true);
    thread->run = (struct run){};
}

static void enter(struct thread *thread, struct uv_loop *loop, int mode,
                  const struct library *library, const void *frame) {
    const struct uv_loop *outer = thread->run.loop;
    const bool timers_last = library->version >= LIBUV_VERSION(45, 0) || mode == RUN_ONCE;
    struct run run = {.loop = loop,
                      .library = library,
                      .frame = frame,
                      .mode = mode & RUN_MODE_MASK,
                      .position = AT_START,
                      .timers_at = timers_last ? AT_LAST_TIMERS : AT_FIRST_TIMERS,
                      .nested = outer || span_depth(thread) || !startup_is_home(thread, loop),
                      .loop_count = UINT64_MAX};
    const uint64_t ticks = stamp(thread);
    if (run.nested) {
        const bool same =
            outer && loop == thread->outermost.loops[thread->ring->state.slot % RING_MAX_LOOPS];
        emit_event(thread,
                   &(struct event){EVENT_NESTED_RUN, run.mode | (same ? RUN_SAME_LOOP : 0U)},
                   ticks);
    } else {
        enter_outermost(thread, &run, ticks);
    }
    run.depth = span_depth(thread);
    thread->run = run;
}

static struct thread *start_thread(const struct library *library, const void *caller) {
    enum role role;
    if (this_thread->refused || !startup_role(caller, &role))
        return nullptr;
    library_prefer(library);
    return thread_start(role);
}

int run_hook(struct uv_loop *loop, int mode, intptr_t, intptr_t, intptr_t,
             const struct library *library) {
    struct thread *thread =
        this_thread->ring ? this_thread : start_thread(library, __builtin_return_address(0));
    if (!thread)
        return library->run(loop, mode);
    const void *frame = __builtin_frame_address(0);
    if (thread->run.loop && frame >= thread->run.frame)
        abandon_run(thread);
    const struct run outer = thread->run;
    enter(thread, loop, mode, library, frame);

    const int alive = library->run(loop, mode);

    // Not so if the run was abandoned, or in the child of a fork that has not adopted it.
    const struct run *run = &thread->run;
    if (thread->ring && run->loop == loop && back_inside(thread, thread->ring, run->depth)) {
        if (run->nested)
            emit_leave(thread, 0, stamp(thread));
        else
            leave_outermost(thread, loop, alive);
        thread->run = run->nested ? outer : (struct run){};
    }
    return alive;
}

void run_adopt(struct uv_loop *loop, const struct library *library) {
    struct thread *thread = this_thread->ring ? this_thread : start_thread(library, nullptr);
    const void *unknown_frame = (const void *)UINTPTR_MAX;
    if (thread)
        enter(thread, loop, RUN_DEFAULT, library, unknown_frame);
}

void run_end_thread(struct thread *thread) {
    const uint64_t ticks = stamp(thread);
    emit_edge(thread, EVENT_END, 0, was_away(thread, ticks), ticks);
}
