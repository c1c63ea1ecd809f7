// Turns what a Chrome trace knows of a thread's stacks into samples, and those into diagnoses.
// The CPU profile is used where it has a sample; elsewhere, the functions that the browser called.
#pragma once

#include "collector/import/chrome_trace.h"
#include "collector/stacks/diagnosis.h"

// What the thread is doing between two events.
struct page_activity {
    enum phase phase;
    enum queue queue;
    const struct stack *scripts; // The calls from the browser that are under way.
    const char *browser_work;    // The innermost, if that is not a script; or NULL.
    bool in_gc;
};

struct page_sampler;
struct page_sampler *page_sampler_open(struct store *store, const struct chrome_trace *trace,
                                       const struct page_thread *thread);
void page_sampler_close(struct page_sampler *sampler);

// `scripts` with one more call on top. A stack that gets too deep loses its outer calls.
const struct stack *page_sampler_call(struct page_sampler *sampler, const struct stack *scripts,
                                      const struct page_function *function);

// Stretches come in order, and cover each task.
void page_sampler_cover(struct page_sampler *sampler, uint64_t start_ns, uint64_t end_ns,
                        const struct page_activity *activity);

// `stall` is the task's row of `stalls`, or 0. `cpu_us` may be SLICE_NO_VALUE.
void page_sampler_end_task(struct page_sampler *sampler, int64_t loop, int64_t stall,
                           uint32_t cpu_us);
