#include "collector/lttng/record.h"

#include "collector/lttng/ctf.h"
#include "collector/lttng/session.h"
#include "collector/rings_folder.h"
#include "collector/trace_file.h"
#include "collector/untraceable.h"
#include "common/interruption.h"
#include "common/units.h"
#include "schemas/ring.h"
#include "schemas/tracepoints.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct lttng_recording {
    const struct record_options *options;
    struct record_result *result;
    char *folder; // For the CTF, beside the trace.
    struct ctf_recording facts;
    char *untraced_reason;
};

// A name that cannot be written should be refused before the command runs, not after.
static int check_output(const char *path, struct error *err) {
    struct trace_file file;
    const int rc = trace_file_open(&file, path, false, err);
    trace_file_close(&file);
    return rc;
}

static GStrv join_lists(const char *const *first, const char *const *second) {
    g_autoptr(GStrvBuilder) joined = g_strv_builder_new();
    if (first)
        g_strv_builder_addv(joined, (const char **)first);
    g_strv_builder_addv(joined, (const char **)second);
    return g_strv_builder_end(joined);
}

static int launch_in_session(struct lttng_recording *recording, const char *lttng_home,
                             const char *rings_path, struct error *err) {
    g_autofree char *rings = g_strconcat("UVTRACE_DIR=", rings_path, nullptr);
    g_autofree char *home = g_strconcat("LTTNG_HOME=", lttng_home, nullptr);
    g_autofree char *tag = g_strdup_printf(LTTNG_TAG_VARIABLE "=%" PRIu64, recording->facts.tag);
    struct launch_options launch = recording->options->launch;
    g_auto(GStrv) environment =
        join_lists(launch.environment,
                   (const char *[]){(LTTNG_SWITCH_VARIABLE "=1"), tag, home, rings, nullptr});
    g_auto(GStrv) preloads =
        join_lists(launch.preloads,
                   (const char *[]){"liblttng-ust-fd.so.1", "liblttng-ust-fork.so.1", nullptr});
    launch.environment = (const char *const *)environment;
    launch.preloads = (const char *const *)preloads;
    if (launch_and_wait(&launch, &recording->result->launch, err) < 0)
        return -1;
    if (WIFSIGNALED(recording->result->launch.wait_status))
        recording->facts.killed_ns = monotonic_ns();
    return 0;
}

static char *find_untraced_reason(const struct rings_folder *rings) {
    g_autoptr(GPtrArray) names = rings_folder_list(rings);
    for (guint i = 0; i < names->len; i++) {
        if (g_str_has_prefix(names->pdata[i], UNTRACED_PREFIX))
            return g_strdup((const char *)names->pdata[i] + strlen(UNTRACED_PREFIX));
    }
    return nullptr;
}

// The shim writes its rings too. They are the command's own, so that no collector takes them.
static int run_command(struct lttng_recording *recording, const char *lttng_home,
                       struct error *err) {
    struct rings_folder rings;
    int rc = rings_folder_open_temporary(&rings, err);
    if (rc == 0) {
        // Nobody will read them, so each program may remove its own as it ends.
        close(rings.lock_fd);
        rings.lock_fd = -1;
        rc = launch_in_session(recording, lttng_home, rings.path, err);
        recording->untraced_reason = find_untraced_reason(&rings);
    }
    rings_folder_close(&rings);
    return rc;
}

static int import_events(struct lttng_recording *recording, struct error *err) {
    const struct record_options *options = recording->options;
    struct progress progress = progress_begin("Reading LTTng's events");
    const struct import_options importing = {options->path, options->stall_threshold_ns,
                                             options->max_bytes, &progress};
    const int found = import_ctf_recording(recording->folder, &recording->facts, &importing, err);
    progress_clear(&progress);
    struct record_result *result = recording->result;
    result->has_trace = found > 0;
    if (!found && !*result->launch.remark.text)
        explain_no_loop(options->launch.command[0], recording->untraced_reason,
                        &result->launch.remark);
    return found < 0 ? -1 : 0;
}

static int record_into_folder(struct lttng_recording *recording, struct error *err) {
    struct lttng_session session;
    struct error cause;
    const bool ran = lttng_session_start(&session, recording->folder, err) == 0 &&
                     run_command(recording, session.home, err) == 0;
    const bool closed = lttng_session_close(&session, &cause) == 0;
    if (ran && (!closed || import_events(recording, &cause) < 0))
        return error_set(err, "%s\nWhat LTTng recorded is kept in %s, for uvtrace import.",
                         cause.text, recording->folder);
    remove_folder(recording->folder);
    return ran ? 0 : -1;
}

int record_with_lttng(const struct record_options *options, struct record_result *result,
                      struct error *err) {
    *result = (struct record_result){};
    if (options->profile)
        return error_set(err, "--profile needs stacks, which do not go through LTTng.");
    fill_standard_streams();
    if (check_output(options->path, err) < 0)
        return -1;
    g_autofree char *path = g_canonicalize_filename(options->path, nullptr);
    g_autofree char *folder = g_strconcat(path, ".lttng-XXXXXX", nullptr);
    defer_interruptions();
    if (!g_mkdtemp(folder))
        return error_set(err, "cannot make a folder beside %s: %s", options->path, strerror(errno));
    struct lttng_recording recording = {
        options, result, folder, {.tag = (uint64_t)g_random_int() + 1, .launcher = getpid()}};
    const int rc = record_into_folder(&recording, err);
    g_free(recording.untraced_reason);
    return rc;
}
