// Words for the system call that a thread sleeps in.
#pragma once

#include "collector/stacks/task.h"

// Such as "read (/tmp/fifo)" or "epoll_pwait (child sleep)", for g_free; NULL if unknown.
char *describe_wait_call(const struct task *task, const struct task_call *call,
                         uint64_t busy_since_ns);
