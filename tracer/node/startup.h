// Which of a Node thread's loops is its own, and when its start-up ends. An ES module or a worker's
// script loads inside the loop's first iterations. Outside Node, start-up ends at the first uv_run.
#pragma once

#include "tracer/thread.h"

// False for one of Node's own helper threads, which are not traced. `caller` called uv_run.
bool startup_role(const void *caller, enum role *role);

// False for a loop that Node runs only to wait for something, as in execSync.
bool startup_is_home(struct thread *thread, const struct uv_loop *loop);

// These three are for a thread that is still starting.
bool startup_continues(struct thread *thread, uint64_t ticks);
void startup_after_callback(struct thread *thread, enum callback_kind kind);
void startup_before_sleep(struct thread *thread, uint64_t ticks);
