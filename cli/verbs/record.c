#include "collector/record.h"
#include "cli/command_status.h"
#include "cli/installation.h"
#include "cli/verb.h"
#include "collector/lttng/record.h"
#include "viewer/report/summary.h"

#include <glib.h>
#include <signal.h>

static struct record_options options;
static bool through_lttng;

static int run(char *const *command, struct error *err) {
    g_autofree char *shim = find_own_library(SHIM_NAME, err);
    if (!shim)
        return -1;
    struct record_options recording = options;
    recording.launch.command = command;
    recording.launch.preloads = (const char *const[]){shim, nullptr};
    struct record_result result;
    if ((through_lttng ? record_with_lttng : record_command)(&recording, &result, err) < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN); // The exit status is the command's, even if nobody reads stderr.
    if (result.has_trace && print_summary(options.path, stderr, err) < 0)
        print_message(err->text);
    return pass_on_status(&result.launch);
}

static const struct verb record = {
    .name = "record",
    .rank = 10,
    .operands = "-- COMMAND...",
    .purpose = "Run a command and record its event loops.",
    .details = "Its children and workers are recorded too. A trace that is replaced is kept as "
               "FILE.old.\nThe exit status is the command's.",
    .examples =
        (const struct example[]){
            {"uvtrace record -- node server.js", "record until it exits, or until Ctrl-C"},
            {"uvtrace record -o app.db -- npm test", "choose the trace file"},
            {"uvtrace record --stall 10ms -- node job.js", "count shorter stalls"},
            {}},
    .flags = (const struct flag[]){OUTPUT_FLAG(&options.path),
                                   STALL_FLAG(&options.stall_threshold_ns),
                                   MAX_SIZE_FLAG(&options.max_bytes),
                                   WITHOUT_FLAG(&options.launch.features_off),
                                   {"profile", 0, FLAG_SWITCH, &options.profile, nullptr,
                                    "sample all busy time, not only stalls", nullptr},
                                   {"lttng", 0, FLAG_SWITCH, &through_lttng, nullptr,
                                    "record through an LTTng session, without stacks", nullptr},
                                   {}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .runs_command = true,
    .run = run,
};
REGISTER_VERB(record);
