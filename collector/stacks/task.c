#include "collector/stacks/task.h"

#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TEXT_BYTES = 4096, STAT_STATE = 3, STAT_START_TICKS = 22 };

struct text {
    char bytes[TEXT_BYTES];
};

static bool read_text(int file, struct text *text) {
    const ssize_t size = pread(file, text->bytes, sizeof text->bytes - 1, 0);
    text->bytes[MAX(size, 0)] = '\0';
    return size > 0;
}

static bool read_text_at(int folder, const char *name, struct text *text) {
    const int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    const bool read = read_text(file, text);
    if (file >= 0)
        close(file);
    return read;
}

// Fields count from 1. The second is a name in parentheses, which may hold anything.
static const char *stat_field(const struct text *stat, int number) {
    const char *field = strrchr(stat->bytes, ')');
    for (int i = STAT_STATE; field && i <= number; i++)
        field = strchr(field + 1, ' ');
    return field ? field + 1 : "";
}

static uint64_t stat_number(const struct text *stat, int number) {
    return g_ascii_strtoull(stat_field(stat, number), nullptr, 10);
}

// A thread's id in its own pid namespace is the last on the line NSpid.
static bool calls_itself(int threads, const char *name, pid_t own_tid) {
    g_autofree char *path = g_strconcat(name, "/status", nullptr);
    struct text status;
    char *line = read_text_at(threads, path, &status) ? strstr(status.bytes, "\nNSpid:") : nullptr;
    if (!line)
        return false;
    line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last && g_ascii_strtoll(last, nullptr, 10) == own_tid;
}

static pid_t find_thread(int threads, pid_t pid, const struct ring_identity *identity) {
    if (identity->tid == identity->pid)
        return pid;
    if (identity->pid == pid)
        return identity->tid;
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) listing = g_dir_open(path, 0, nullptr);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (calls_itself(threads, name, identity->tid))
            return (pid_t)g_ascii_strtoll(name, nullptr, 10);
    }
    return 0;
}

static bool started_as_told(int threads, const struct ring_identity *identity) {
    struct text stat;
    return read_text_at(threads, "../stat", &stat) &&
           (!identity->process_start_clock_ticks ||
            stat_number(&stat, STAT_START_TICKS) == identity->process_start_clock_ticks);
}

bool task_open(struct task *task, pid_t pid, const struct ring_identity *identity) {
    *task = (struct task){.pid = pid, .folder = -1, .stat = -1, .schedstat = -1, .memory = -1};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    const int threads = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (threads < 0)
        return false;
    task->tid = started_as_told(threads, identity) ? find_thread(threads, pid, identity) : 0;
    snprintf(path, sizeof path, "%d", task->tid);
    task->folder = openat(threads, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    close(threads);
    task->stat = openat(task->folder, "stat", O_RDONLY | O_CLOEXEC);
    task->schedstat = openat(task->folder, "schedstat", O_RDONLY | O_CLOEXEC);
    return task->stat >= 0;
}

static void close_file(int *file) {
    if (*file >= 0)
        close(*file);
    *file = -1;
}

void task_close(struct task *task) {
    close_file(&task->folder);
    close_file(&task->stat);
    close_file(&task->schedstat);
    close_file(&task->memory);
}

int task_open_memory(struct task *task, uint64_t area, uint64_t process_key) {
    if (task->memory >= 0)
        return 0;
    task->memory = openat(task->folder, "mem", O_RDONLY | O_CLOEXEC);
    if (task->memory < 0) {
        const int reason = errno; // A process that has died refuses too.
        return task_read_status(task).state == TASK_UNKNOWN ? ESRCH : reason;
    }
    uint64_t proof[2];
    if (task_read_memory(task, area, proof, sizeof proof) && proof[0] == process_key &&
        proof[1] == area)
        return 0;
    close_file(&task->memory);
    return ESRCH;
}

bool task_read_memory(const struct task *task, uint64_t address, void *buffer, size_t size) {
    return address <= INT64_MAX &&
           pread(task->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

bool task_read_times(const struct task *task, struct task_times *times) {
    struct text text;
    if (!read_text(task->schedstat, &text))
        return false;
    char *rest = text.bytes;
    times->running_ns = g_ascii_strtoull(rest, &rest, 10);
    times->runnable_ns = g_ascii_strtoull(rest, &rest, 10);
    times->turns = g_ascii_strtoull(rest, &rest, 10);
    return times->turns > 0; // A kernel that keeps no account gives zeros.
}

// The file holds "running", or a number, its arguments unless it is -1, then sp and pc.
static bool read_call(const struct task *task, struct task_call *call) {
    struct text text;
    if (!read_text_at(task->folder, "syscall", &text))
        return true;
    if (g_str_has_prefix(text.bytes, "running"))
        return false;
    char *rest = text.bytes;
    call->number = g_ascii_strtoll(rest, &rest, 10);
    for (size_t i = 0; call->number >= 0 && i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = g_ascii_strtoull(rest, &rest, 16);
    call->sp = g_ascii_strtoull(rest, &rest, 16);
    call->pc = g_ascii_strtoull(rest, &rest, 16);
    return true;
}

struct task_status task_read_status(const struct task *task) {
    struct task_status status = {TASK_UNKNOWN};
    struct text stat;
    const char *state = read_text(task->stat, &stat) ? stat_field(&stat, STAT_STATE) : "";
    if (!*state || *state == 'Z' || *state == 'X')
        return status;
    if (*state == 'R' || !read_call(task, &status.call)) {
        status.state = TASK_RUNNING;
        return status;
    }
    // Outside a system call, only a cgroup's freezer puts a thread into a light sleep.
    const bool frozen = *state == 'S' && status.call.number < 0;
    status.state = *state == 'T' || *state == 't' || frozen ? TASK_STOPPED : TASK_ASLEEP;
    return status;
}

static bool started_after(const struct text *stat, uint64_t time_ns) {
    const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    const uint64_t boot_ns = (uint64_t)boot.tv_sec * NS_PER_S + (uint64_t)boot.tv_nsec;
    const uint64_t ago_ns = monotonic_ns() - time_ns;
    return (stat_number(stat, STAT_START_TICKS) + 1) * tick_ns + ago_ns >= boot_ns;
}

// Children are listed oldest first. Returns the newest, or 0.
static long last_child(int folder, const char *path, size_t *count) {
    struct text text;
    read_text_at(folder, path, &text);
    long last = 0;
    *count = 0;
    for (char *rest = text.bytes; g_ascii_isdigit(*rest); rest += *rest == ' ', ++*count)
        last = strtol(rest, &rest, 10);
    return last;
}

char *task_newest_child(const struct task *task, uint64_t after_ns) {
    enum { MAX_GENERATIONS = 4 };
    char path[64], *name = nullptr;
    size_t count;
    long child = last_child(task->folder, "children", &count);
    for (int i = 0; child && i < MAX_GENERATIONS && (i == 0 || count == 1); i++) {
        struct text stat;
        snprintf(path, sizeof path, "/proc/%ld/stat", child);
        read_text_at(AT_FDCWD, path, &stat);
        const char *start = strchr(stat.bytes, '('), *end = strrchr(stat.bytes, ')');
        if (!start || !end || !started_after(&stat, after_ns))
            break;
        g_free(name);
        name = g_strndup(start + 1, (size_t)(end - start - 1));
        snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", child, child);
        child = last_child(AT_FDCWD, path, &count);
    }
    return name;
}

char *task_descriptor_path(const struct task *task, int descriptor) {
    char name[32];
    struct text target;
    snprintf(name, sizeof name, "fd/%d", descriptor);
    const ssize_t size = readlinkat(task->folder, name, target.bytes, sizeof target.bytes);
    return size > 0 ? g_strndup(target.bytes, (size_t)size) : nullptr;
}
