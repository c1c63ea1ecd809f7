#include "viewer/explain/explain.h"
#include "cli/command_status.h"
#include "cli/installation.h"
#include "cli/place_finder.h"
#include "cli/verb.h"
#include "collector/record.h"
#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

constexpr uint64_t MAX_TRACE_BYTES = UINT64_C(1) << 30;

static struct explain_options options;
static const char *output_path;

static int record_with_notes(char *const *command, const char *path, struct record_result *result,
                             struct error *err) {
    g_autofree char *shim = find_own_library(SHIM_NAME, err);
    if (!shim)
        return -1;
    const struct record_options recording = {
        .launch = {.command = command,
                   .preloads = (const char *const[]){shim, nullptr},
                   .environment = (const char *const[]){EXPLAIN_VARIABLE "=1", nullptr},
                   .features_off =
                       1U << FEATURE_STACKS | 1U << FEATURE_SOURCE | 1U << FEATURE_REQUESTS},
        .path = path,
        .stall_threshold_ns = NS_PER_S,
        .max_bytes = MAX_TRACE_BYTES,
    };
    // A Node that is killed leaves a shared pipe non-blocking, which would cut our output short.
    const int stdout_flags = fcntl(STDOUT_FILENO, F_GETFL);
    const int status = record_command(&recording, result, err);
    if (stdout_flags >= 0)
        fcntl(STDOUT_FILENO, F_SETFL, stdout_flags);
    return status;
}

// The trace holds what the program printed, so its file is gone as soon as it is open.
// `*trace` stays NULL if the command ran no loop.
static int trace_command(char *const *command, struct record_result *result, struct trace **trace,
                         struct error *err) {
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "uvtrace-XXXXXX", nullptr);
    if (!g_mkdtemp(folder))
        return error_set(err, "cannot make a folder in %s: %s. Set TMPDIR to a writable one.",
                         g_get_tmp_dir(), strerror(errno));
    g_autofree char *path = g_build_filename(folder, DEFAULT_TRACE, nullptr);
    int status = record_with_notes(command, path, result, err);
    if (status == 0 && result->has_trace && !(*trace = trace_open(path, err)))
        status = -1;
    unlink(path);
    rmdir(folder);
    return status;
}

static int explain_trace(struct trace *trace, int wait_status, FILE *out, struct error *err) {
    options.launcher = getpid();
    options.wait_status = wait_status;
    options.finder = place_finder_open();
    if (out == stdout) // Apart from the program's own output, which may stop in mid-line.
        fputc('\n', out);
    print_explanation(trace, &options, out);
    place_finder_close(&options.finder);
    if ((fflush(out) || ferror(out)) && errno != EPIPE)
        return error_set(err, "cannot write the explanation: %s", strerror(errno));
    return trace_check(trace, err);
}

static int run(char *const *command, struct error *err) {
    if (!options.row_limit)
        return error_set(err, "--limit must be at least 1.");
    FILE *out = output_path ? fopen(output_path, "we") : stdout;
    if (!out)
        return error_set(err, "cannot write %s: %s", output_path, strerror(errno));
    struct record_result result = {};
    struct trace *trace = nullptr;
    int status = trace_command(command, &result, &trace, err);
    if (trace)
        status = explain_trace(trace, result.launch.wait_status, out, err);
    trace_close(trace);
    if (out != stdout)
        fclose(out);
    return status < 0 ? -1 : pass_on_status(&result.launch);
}

static const struct verb explain = {
    .name = "explain",
    .rank = 40,
    .operands = "-- COMMAND...",
    .purpose = "Run a command, then show what ran in which order, and why.",
    .details = "The program's own output comes first, untouched. Stop a server with Ctrl-C to see "
               "what keeps it alive.",
    .examples =
        (const struct example[]){
            {"uvtrace explain -- node script.js", "why did it print in that order?"},
            {"uvtrace explain --all -- node script.js", "with every phase"},
            {"uvtrace explain -o why.txt -- ./server", "apart from the program's output"},
            {},
        },
    .flags =
        (const struct flag[]){
            {"all", 0, FLAG_SWITCH, &options.all, nullptr,
             "also show empty phases and Node's own housekeeping"},
            {"limit", 0, FLAG_NUMBER, &options.row_limit, "N",
             "after this many steps, keep only the last few", "300"},
            {"output", 'o', FLAG_PATH, &output_path, "FILE",
             "write the explanation there, and not to stdout"},
            {},
        },
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .runs_command = true,
    .run = run,
};
REGISTER_VERB(explain);
