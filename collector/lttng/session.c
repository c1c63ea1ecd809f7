#include "collector/lttng/session.h"

#include "common/interruption.h"
#include "common/units.h"
#include "schemas/tracepoints.h"

#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DAEMON_TIMEOUT_S = 30, DAEMON_POLL_MS = 10 };
// Each CPU gets its own buffers in /dev/shm, and its own files.
enum { SUBBUFFER_BYTES = 256 << 10, MIN_SUBBUFFERS = 4, MAX_SUBBUFFERS = 64, FILES_PER_CPU = 8 };

// Ctrl-C is for the command, and must leave the tools that save its events alone.
static void detach(void *) {
    setsid();
}

// Root's daemon serves the whole machine, so it may have to outlive us.
static void detach_daemon(void *unused) {
    detach(unused);
    if (getuid() != 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static int cannot_run(const char *program, const GError *failure, struct error *err) {
    if (failure->code == G_SPAWN_ERROR_NOENT)
        return error_set(err, "--lttng needs %s, which is not on the PATH.\nInstall lttng-tools.",
                         program);
    return error_set(err, "cannot run %s: %s", program, failure->message);
}

#define LTTNG(session, output, err, ...)                                                           \
    run_lttng(session, (const char *[]){"lttng", "--no-sessiond", __VA_ARGS__, nullptr}, output,   \
              err)

// Returns 0, 1 if it ran and failed, or -1. `output`, unless NULL, is for g_free.
static int run_lttng(const struct lttng_session *session, const char **words, char **output,
                     struct error *err) {
    g_autoptr(GError) failure = nullptr;
    g_autofree char *complaint = nullptr;
    int status = 0;
    if (!g_spawn_sync(nullptr, (char **)words, session->environment,
                      G_SPAWN_SEARCH_PATH | (output ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL), detach,
                      nullptr, output, &complaint, &status, &failure))
        return cannot_run(words[0], failure, err);
    if (status)
        error_set(err, "lttng %s failed: %s", words[2], g_strchomp(complaint));
    return status != 0;
}

static int start_daemon(struct lttng_session *session, struct error *err) {
    const char *words[] = {"lttng-sessiond", "--no-kernel", nullptr};
    g_autoptr(GError) failure = nullptr;
    if (!g_spawn_async("/", (char **)words, session->environment,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                           G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                       detach_daemon, nullptr, &session->daemon, &failure))
        return cannot_run(words[0], failure, err);
    // If ours ends at once, another that started at the same moment may be about to answer.
    for (uint64_t deadline_ns = monotonic_ns() + DAEMON_TIMEOUT_S * NS_PER_S;
         LTTNG(session, nullptr, err, "list") != 0;
         g_usleep(DAEMON_POLL_MS * NS_PER_MS / NS_PER_US)) {
        if (session->daemon && waitpid(session->daemon, nullptr, WNOHANG) != 0) {
            session->daemon = 0;
            deadline_ns = monotonic_ns() + 3 * NS_PER_S;
        }
        if (check_interruption(err) < 0)
            return -1;
        if (monotonic_ns() > deadline_ns)
            return error_set(err, "lttng-sessiond did not start.\nRun it by hand to see why.");
    }
    return 0;
}

static uint64_t free_bytes(const char *folder) {
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}

// The buffers take at most a quarter of the free shared memory, and the files half of the free
// disk. With a read timer, the program never has to wake LTTng through a descriptor.
static int add_channel(const struct lttng_session *session, const char *folder, struct error *err) {
    const uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    const uint64_t shared_bytes = MIN(free_bytes("/dev/shm") / 4, UINT64_C(256) << 20);
    uint64_t subbuffers = MAX_SUBBUFFERS;
    while (subbuffers > MIN_SUBBUFFERS && subbuffers * SUBBUFFER_BYTES * cpus > shared_bytes)
        subbuffers /= 2;
    const uint64_t file_bytes = MAX(free_bytes(folder) / 2 / cpus / FILES_PER_CPU, SUBBUFFER_BYTES);
    g_autofree char *size = g_strdup_printf("--subbuf-size=%d", SUBBUFFER_BYTES);
    g_autofree char *count = g_strdup_printf("--num-subbuf=%" PRIu64, subbuffers);
    g_autofree char *file_size = g_strdup_printf("--tracefile-size=%" PRIu64, file_bytes);
    g_autofree char *file_count = g_strdup_printf("--tracefile-count=%d", FILES_PER_CPU);
    return LTTNG(session, nullptr, err, "enable-channel", "--userspace", "--session", session->name,
                 size, count, file_size, file_count, "--read-timer=2ms", "uvtrace");
}

int lttng_session_start(struct lttng_session *session, const char *folder, struct error *err) {
    char home[] = "/tmp/uvtrace-lttng-XXXXXX"; // A socket's path must be short.
    *session = (struct lttng_session){};
    if (!g_mkdtemp(home))
        return error_set(err, "cannot make a folder in /tmp: %s", strerror(errno));
    session->home = g_strdup(home);
    session->environment = g_environ_setenv(g_environ_unsetenv(g_get_environ(), "LD_PRELOAD"),
                                            "LTTNG_HOME", home, true);
    const int daemon_is_absent = LTTNG(session, nullptr, err, "list");
    if (daemon_is_absent < 0 || (daemon_is_absent && start_daemon(session, err) < 0))
        return -1;
    const char *name = strrchr(home, '/') + 1;
    if (LTTNG(session, nullptr, err, "create", name, "--output", folder))
        return -1;
    session->name = g_strdup(name);
    if (add_channel(session, folder, err) ||
        LTTNG(session, nullptr, err, "enable-event", "--userspace", "--session", name, "--channel",
              "uvtrace", (TRACEPOINT_PREFIX "*")) ||
        LTTNG(session, nullptr, err, "start", name))
        return -1;
    return check_interruption(err);
}

// Somebody else may have found root's daemon meanwhile, and be recording through it.
static void stop_daemon(const struct lttng_session *session) {
    g_autofree char *sessions = nullptr;
    struct error ignored;
    if (getuid() == 0 && LTTNG(session, &sessions, &ignored, "--mi=xml", "list") == 0 &&
        strstr(sessions, "<session>"))
        return;
    kill(session->daemon, SIGTERM);
    while (waitpid(session->daemon, nullptr, 0) < 0 && errno == EINTR)
        continue;
}

int lttng_session_close(struct lttng_session *session, struct error *err) {
    const bool failed = session->name && LTTNG(session, nullptr, err, "destroy", session->name);
    if (session->daemon)
        stop_daemon(session);
    if (session->home)
        remove_folder(session->home);
    g_free(session->home);
    g_free(session->name);
    g_strfreev(session->environment);
    return failed ? -1 : 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
    remove(path);
    return 0;
}

void remove_folder(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
