// One thread of a traced process, as /proc shows it. Its descriptors stay tied to that thread, so
// a process that later gets the same pid is never read.
#pragma once

#include "schemas/ring.h"

#include <sys/types.h>

struct task {
    pid_t pid, tid; // As our /proc names them.
    int folder, stat, schedstat;
    int memory; // -1 until task_open_memory() has worked.
};

// False if there is no such thread. Close the task either way.
bool task_open(struct task *task, pid_t pid, const struct ring_identity *identity);
void task_close(struct task *task);

// Opens the process's memory, if the sample area there bears the ring's key. Returns 0 or an errno.
int task_open_memory(struct task *task, uint64_t area, uint64_t process_key);
bool task_read_memory(const struct task *task, uint64_t address, void *buffer, size_t size);

struct task_times {
    uint64_t running_ns, runnable_ns; // The second grows only when the thread gets to run.
    uint64_t turns;                   // On a processor.
};

bool task_read_times(const struct task *task, struct task_times *times);

enum task_state { TASK_UNKNOWN, TASK_RUNNING, TASK_ASLEEP, TASK_STOPPED };

// Where a thread that is off the processor entered the kernel.
struct task_call {
    int64_t number; // -1 if it was not by a system call.
    uint64_t arguments[6];
    uint64_t sp, pc; // 0 if we may not know, and then the rest means nothing.
};

struct task_status {
    enum task_state state;
    struct task_call call;
};

struct task_status task_read_status(const struct task *task);

// The name of the newest child that the thread started after a time, or of that child's only
// descendant; for g_free. NULL if there is none.
char *task_newest_child(const struct task *task, uint64_t after_ns);
// What one of its descriptors is open on, for g_free; or NULL.
char *task_descriptor_path(const struct task *task, int descriptor);
