#include "tracer/libuv/pool.h"

#include "tracer/emit.h"
#include "tracer/libuv/registrations.h"
#include "tracer/patch.h"
#include "tracer/sites.h"

// uv__work_submit(loop, work, kind, work function, done function)
enum { WORK_ARGUMENT = 3, DONE_ARGUMENT = 4 };

static uint32_t own_lane() {
    static _Atomic uint32_t lane_count;
    static thread_local uint32_t lane_plus_one;
    if (!lane_plus_one)
        lane_plus_one = ++lane_count;
    return lane_plus_one - 1;
}

// The pool's own locks order these writes with the loop's.
static void run_job(void (*work)(void *), void *argument, struct uv_request *request) {
    request->job.lane = own_lane();
    request->job.started_ticks = clock_read_ticks();
    work(argument);
    request->job.finished_ticks = clock_read_ticks();
}

void pool_run_work(void (*work)(void *), struct uv_request *request) {
    run_job(work, request, request);
}

static void work_hook(void *work, intptr_t, intptr_t, intptr_t, intptr_t,
                      const struct pool_function *function) {
    char *request = (char *)work - function->work_offset;
    // Synchronous file calls come this way too.
    if (function->work_offset == FS_WORK_OFFSET &&
        !*(void **)(void *)(request + FS_CALLBACK_OFFSET))
        function->original(work);
    else
        run_job(function->original, work, (void *)request);
}

void pool_submit(struct uv_request *request, const void *work) {
    struct thread *thread = thread_current();
    request->job = (struct job_times){.queued_ticks =
                                          thread ? clock_ticks(&thread->clock) : clock_read_ticks(),
                                      .work_site = is_thunk(work) ? site_of_thunk(work) : 0};
    if (thread)
        atomic_store_explicit(&thread->ring->jobs_in_flight, thread->ring->jobs_in_flight + 1,
                              memory_order_relaxed);
}

void pool_deliver(struct thread *thread, enum callback_kind kind, struct uv_request *request,
                  uint64_t ticks) {
    static const uint8_t job_kinds[CALLBACK_KIND_COUNT] = {[CALLBACK_FS] = JOB_FS,
                                                           [CALLBACK_WORK] = JOB_WORK,
                                                           [CALLBACK_GETADDRINFO] = JOB_GETADDRINFO,
                                                           [CALLBACK_GETNAMEINFO] = JOB_GETNAMEINFO,
                                                           [CALLBACK_RANDOM] = JOB_RANDOM};
    const struct job_times job = request->job;
    if (!job.queued_ticks)
        return;
    request->job.queued_ticks = 0;
    const uint32_t work_site = job.work_site % SITE_COUNT;
    if (kind == CALLBACK_WORK && work_site >= thread->sites_published)
        sites_publish(thread, work_site);
    // Two clocks were read, and they may differ by a tick or two.
    const uint64_t finished = ticks_at_most(job.finished_ticks, ticks);
    const uint64_t started = ticks_at_most(job.started_ticks, finished);
    const uint64_t queued = ticks_at_most(job.queued_ticks, finished ? started : ticks);
    const uint64_t operands[JOB_OPERANDS] = {ticks - queued, ticks - started, ticks - finished,
                                             job.lane};
    const uint32_t argument =
        job_argument(job_kinds[kind], kind == CALLBACK_FS ? request->fs_type : work_site);
    emit_event(thread,
               &(struct event){EVENT_JOB, argument, .operand_count = finished ? JOB_OPERANDS : 1,
                               .operands = operands},
               ticks);
    const uint32_t in_flight = thread->ring->jobs_in_flight;
    atomic_store_explicit(&thread->ring->jobs_in_flight, in_flight - (in_flight > 0),
                          memory_order_relaxed);
}

// The one function whose address `submitter` passes as this argument; no address if it is not one.
static struct symbol function_passed(const struct module *module, const struct symbol *submitter,
                                     int position) {
    struct symbol found = {};
    const uint8_t *code = submitter->address;
    for (size_t at = 0; at + CODE_PATCH_BYTES + 2 <= submitter->size; at++) {
        uint8_t *start, *address = code_constant_argument(code + at, position);
        size_t size;
        if (!address || !module_function_at(module, address, &start, &size) || start != address)
            continue;
        if (found.address && found.address != address)
            return (struct symbol){};
        found = (struct symbol){nullptr, address, size};
    }
    return found;
}

bool pool_hook_functions(struct library *library, const struct module *module,
                         const struct symbol *registrations) {
    static const struct {
        const char *submitter;
        uint32_t work_offset;
    } kinds[POOL_FUNCTION_COUNT] = {{"uv_fs_access", FS_WORK_OFFSET},
                                    {"uv_getaddrinfo", DNS_WORK_OFFSET},
                                    {"uv_getnameinfo", DNS_WORK_OFFSET},
                                    {"uv_random", RANDOM_WORK_OFFSET}};
    bool complete = true;
    for (size_t i = 0; i < POOL_FUNCTION_COUNT; i++) {
        const struct symbol *submitter = registration_named(registrations, kinds[i].submitter);
        if (!submitter->address)
            continue;
        struct pool_function *function = &library->pool[i];
        function->work_offset = kinds[i].work_offset;
        const struct symbol work = function_passed(module, submitter, WORK_ARGUMENT);
        complete &= function_passed(module, submitter, DONE_ARGUMENT).address &&
                    patch_detour_with(&work, work_hook, function, (void **)&function->original);
    }
    return complete;
}
