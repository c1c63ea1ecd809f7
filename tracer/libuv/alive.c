#include "tracer/libuv/alive.h"

#include "tracer/emit.h"
#include "tracer/libuv/library.h"

enum {
    TIME_SHARE = 4000,                     // Looks take at most one part in this many of the time,
    BURST_TICKS = 4 * ALIVE_REFRESH_TICKS, // with this much of it saved up.
};

static uint64_t detail_of(const struct library *library, const struct uv_handle *handle) {
    int number = -1;
    if (handle->type == HANDLE_TYPE_PROCESS || handle->type == HANDLE_TYPE_SIGNAL)
        number = handle->number;
    else if (library->fileno && library->fileno(handle, &number) != 0)
        number = -1;
    return number < 0 ? 0 : (uint64_t)number + 1;
}

static uint32_t describe_handles(const struct library *library, const struct uv_loop *loop,
                                 uint64_t *operands) {
    uint64_t *rows[HANDLE_TYPE_COUNT] = {};
    uint32_t count = 0;
    for (const struct uv_queue *link = loop->handles.next;
         loop->active_handles && link != &loop->handles; link = link->next) {
        const struct uv_handle *handle =
            (const void *)((const char *)link - offsetof(struct uv_handle, queue));
        const uint32_t keeps_alive = HANDLE_ACTIVE | HANDLE_REFERENCED;
        if ((handle->flags & (keeps_alive | HANDLE_INTERNAL)) != keeps_alive ||
            handle->type >= HANDLE_TYPE_COUNT)
            continue;
        uint64_t *row = rows[handle->type];
        if (!row) {
            row = rows[handle->type] = operands + count;
            count += ALIVE_OPERANDS;
            row[ALIVE_TYPE] = handle->type;
            row[ALIVE_COUNT] = 0;
            row[ALIVE_DETAIL] = detail_of(library, handle);
        }
        row[ALIVE_COUNT]++;
    }
    return count;
}

void alive_look(struct thread *thread, const struct uv_loop *loop, uint64_t ticks) {
    uint64_t operands[1 + HANDLE_TYPE_COUNT * ALIVE_OPERANDS];
    operands[0] = loop->active_requests;
    const uint32_t count = 1 + describe_handles(thread->run.library, loop, operands + 1);
    emit_event(thread, &(struct event){EVENT_ALIVE, .operand_count = count, .operands = operands},
               ticks);
    // A submission that libuv refused was counted too.
    if (thread->ring->jobs_in_flight > loop->active_requests)
        thread->ring->jobs_in_flight = loop->active_requests;

    struct alive_watch *watch = &thread->alive;
    const uint64_t after = clock_ticks(&thread->clock), spent = after > ticks ? after - ticks : 1;
    const uint64_t owed =
        spent * TIME_SHARE < BURST_TICKS / 2 ? spent * TIME_SHARE : BURST_TICKS / 2;
    const uint64_t from =
        watch->allowed_ticks + BURST_TICKS > ticks ? watch->allowed_ticks : ticks - BURST_TICKS;
    *watch = (struct alive_watch){ticks, thread->thorough ? 0 : from + owed, loop->active_handles,
                                  loop->active_requests};
}

void alive_look_after_run(struct thread *thread, const struct uv_loop *loop, uint64_t ticks) {
    if (!loop->active_handles && !loop->active_requests &&
        (thread->alive.handles || thread->alive.requests))
        alive_look(thread, loop, ticks);
}
