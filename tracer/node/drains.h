// Node's two queues.
#pragma once

#include "tracer/node/v8_api.h"
#include "tracer/thread.h"

// The preamble calls this as a drain takes its first nextTick job.
void drains_begin_ticks(const void *callback_info);
void drains_end_ticks(struct thread *thread, uint64_t ticks);

// False if V8's table of virtual functions cannot be written.
bool drains_hook_microtasks(v8_local context);
