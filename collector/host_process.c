#include "collector/host_process.h"

#include "common/units.h"
#include "schemas/time_namespace.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char *read_proc(pid_t pid, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = nullptr;
    g_file_get_contents(path, &text, nullptr, nullptr);
    return text;
}

static uint64_t namespace_of(const char *process) {
    g_autofree char *path = g_strdup_printf("/proc/%s/ns/pid", process);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool started_at(pid_t pid, uint64_t clock_ticks) {
    enum { START_FIELD = 22 };
    g_autofree char *text = read_proc(pid, "stat");
    const char *at = text ? strrchr(text, ')') : nullptr; // The end of field 2, a name.
    for (int field = 2; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at && strtoull(at, nullptr, 10) == clock_ticks;
}

// The last of the pids that it has in nested namespaces.
static long own_pid_of(pid_t pid) {
    g_autofree char *text = read_proc(pid, "status");
    static const char label[] = "\nNSpid:";
    char *at = text ? strstr(text, label) : nullptr;
    if (!at)
        return 0;
    long own = 0;
    for (at += strlen(label); at[0] == '\t' && g_ascii_isdigit(at[1]);)
        own = strtol(at, &at, 10);
    return own;
}

static pid_t find_in_inner_namespace(const struct ring_identity *identity) {
    g_autoptr(GDir) all = g_dir_open("/proc", 0, nullptr);
    for (const char *name; all && (name = g_dir_read_name(all));) {
        const pid_t pid = (pid_t)strtol(name, nullptr, 10);
        if (pid > 0 && namespace_of(name) == identity->pid_namespace &&
            own_pid_of(pid) == identity->pid &&
            started_at(pid, identity->process_start_clock_ticks))
            return pid;
    }
    return 0;
}

bool shares_our_clock(const struct ring_identity *identity) {
    g_autofree char *offsets = nullptr;
    g_file_get_contents(CLOCK_OFFSETS_PATH, &offsets, nullptr, nullptr);
    return identity->clock_offset_ns == clock_offset_ns(offsets ? offsets : "");
}

bool shares_our_pids(const struct ring_identity *identity) {
    return identity->pid_namespace == namespace_of("self");
}

pid_t find_host_process(const struct ring_identity *identity) {
    if (identity->pid <= 0 || !identity->pid_namespace)
        return 0;
    if (!shares_our_pids(identity))
        return find_in_inner_namespace(identity);
    return started_at(identity->pid, identity->process_start_clock_ticks) ? identity->pid : 0;
}

uint64_t host_thread_cpu_us(pid_t pid, pid_t tid) {
    g_autofree char *name = g_strdup_printf("task/%d/schedstat", tid);
    g_autofree char *text = pid ? read_proc(pid, name) : nullptr;
    return text ? strtoull(text, nullptr, 10) / NS_PER_US : 0;
}
