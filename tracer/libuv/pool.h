// Thread-pool jobs. A job's times travel in its request, so a pool thread needs no ring, and the
// loop writes one event for the whole job when it delivers it.
#pragma once

#include "tracer/libuv/library.h"
#include "tracer/thread.h"

// Queues hooks on libuv's own work functions, found through the public functions that submit
// them; `registrations` are those of registrations_name(). False if one that exists was not found.
bool pool_hook_functions(struct library *library, const struct module *module,
                         const struct symbol *registrations);

// `work` is the thunk of a uv_queue_work job's function, and NULL for the other kinds.
void pool_submit(struct uv_request *request, const void *work);
void pool_run_work(void (*work)(void *), struct uv_request *request);
void pool_deliver(struct thread *thread, enum callback_kind kind, struct uv_request *request,
                  uint64_t ticks);
