#include "collector/doctor/doctor.h"
#include "collector/rings_folder.h"
#include "common/units.h"
#include "schemas/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHOOSE_A_FOLDER "Set $UVTRACE_DIR to a folder of this user's own, on tmpfs."
#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

enum { PAGE_BYTES = 4096, ROOMY_BLOCKS = 512 };
enum { YAMA_DESCENDANTS = 1, YAMA_ADMINISTRATOR = 2 };

// For g_free; NULL if there is no such file.
static char *read_setting(const char *path) {
    char *text = nullptr;
    return g_file_get_contents(path, &text, nullptr, nullptr) ? g_strchomp(text) : nullptr;
}

static void grade_room(GPtrArray *findings, const char *path, const struct statfs *status) {
    const uint64_t free_bytes = status->f_bavail * (uint64_t)status->f_bsize;
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < ring_bytes(ROOMY_BLOCKS))
        findings_add(findings, file_size.rlim_cur < ring_bytes(2) ? GRADE_BROKEN : GRADE_LIMITED,
                     "rings", "files may take only %s, so events may be lost.\nRaise ulimit -f.",
                     format_size(file_size.rlim_cur).text);
    else if (status->f_blocks && free_bytes < ring_bytes(ROOMY_BLOCKS))
        findings_add(findings, free_bytes < ring_bytes(2) ? GRADE_BROKEN : GRADE_LIMITED, "rings",
                     "%s has only %s free, so events may be lost.\n"
                     "Free some, or give a container a larger --shm-size.",
                     path, format_size(free_bytes).text);
    else if (status->f_type != TMPFS_MAGIC && status->f_type != RAMFS_MAGIC)
        findings_add(
            findings, GRADE_LIMITED, "rings",
            "%s is not on tmpfs, so a slow disk can hold up the program.\n" CHOOSE_A_FOLDER, path);
    else
        findings_add(findings, GRADE_OK, "rings", "%s is private, on tmpfs, and has room", path);
}

static void examine_rings(GPtrArray *findings) {
    struct rings_folder folder;
    struct error err;
    struct statfs status;
    if (rings_folder_open_shared(&folder, &err) < 0)
        findings_add(findings, GRADE_BROKEN, "rings", "%s", err.text);
    else if (faccessat(folder.fd, ".", W_OK, AT_EACCESS) < 0 || fstatfs(folder.fd, &status) < 0)
        findings_add(findings, GRADE_BROKEN, "rings", "cannot write to %s: %s.\n" CHOOSE_A_FOLDER,
                     folder.path, g_strerror(errno));
    else
        grade_room(findings, folder.path, &status);
    rings_folder_close(&folder);
}

// In a child, since a seccomp filter may answer by killing.
static bool succeeds_in_child(bool (*attempt)()) {
    const pid_t child = fork();
    if (child == 0)
        _exit(attempt() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool make_code_writable() {
    void *page = (void *)((uintptr_t)make_code_writable / PAGE_BYTES * PAGE_BYTES);
    return mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
}

static void examine_patching(GPtrArray *findings) {
    if (succeeds_in_child(make_code_writable))
        findings_add(findings, GRADE_OK, "hooks", "programs may rewrite their own code");
    else
        findings_add(findings, GRADE_BROKEN, "hooks",
                     "programs may not rewrite their own code, so they run untraced.\n"
                     "Turn off systemd's MemoryDenyWriteExecute, or allow SELinux's execmod.");
}

static bool read_own_memory() {
    char original = 1, copy = 0;
    const struct iovec to = {&copy, 1}, from = {&original, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

static bool may_trace_anyone() {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    return syscall(SYS_capget, &header, sets) == 0 && sets->effective >> CAP_SYS_PTRACE & 1;
}

static void examine_reading(GPtrArray *findings) {
    g_autofree char *setting = read_setting(YAMA_SCOPE);
    const long scope = setting ? strtol(setting, nullptr, 10) : 0;
    if (!succeeds_in_child(read_own_memory))
        findings_add(findings, GRADE_LIMITED, "stacks",
                     "process_vm_readv is refused, so stalls get no function.\n"
                     "Allow it in the seccomp profile; in Docker, add --cap-add SYS_PTRACE.");
    else if (scope > YAMA_ADMINISTRATOR)
        findings_add(findings, GRADE_LIMITED, "stacks",
                     "Yama lets no process read another, so stalls get no function.\n"
                     "Set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and reboot.");
    else if (scope == YAMA_ADMINISTRATOR && !may_trace_anyone())
        findings_add(findings, GRADE_LIMITED, "stacks",
                     "Yama lets only root read a process, so stalls get no function.\n"
                     "Give uvtrace CAP_SYS_PTRACE, or run sysctl kernel.yama.ptrace_scope=1.");
    else
        findings_add(findings, GRADE_OK, "stacks", "this user's programs can be read%s",
                     scope == YAMA_DESCENDANTS ? ", with their leave under Yama" : "");
}

static void examine_clock(GPtrArray *findings) {
    g_autofree char *source = read_setting(CLOCK_SOURCE);
    if (g_strcmp0(source, "tsc") == 0)
        findings_add(findings, GRADE_OK, "clock", "the clock source is tsc, the cheapest");
    else
        findings_add(findings, GRADE_OK, "clock",
                     "the clock source is %s, so each event costs a little more than with tsc",
                     source ? source : "unknown");
}

void examine_machine(GPtrArray *findings) {
    examine_rings(findings);
    examine_patching(findings);
    examine_reading(findings);
    examine_clock(findings);
}
