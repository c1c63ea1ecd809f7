#include "viewer/report/report.h"
#include "cli/verb.h"
#include "common/units.h"

#include <glib.h>
#include <stdlib.h>

static struct report_options options = {.loop = NOT_GIVEN, .iteration = NOT_GIVEN};
static uint64_t limit_ns = NOT_GIVEN;

static int check_limit(const struct report_outcome *outcome, struct error *err) {
    const bool exceeded = outcome->longest_stall_ns > limit_ns;
    g_autofree char *message = nullptr;
    if (!outcome->has_loops)
        return error_set(err, "--fail-over has nothing to check: no event loop was traced");
    if (exceeded)
        message = g_strdup_printf("a stall of %s is over the limit of %s",
                                  format_duration(outcome->longest_stall_ns).text,
                                  format_duration(limit_ns).text);
    else if (limit_ns < outcome->stall_threshold_ns)
        message = g_strdup_printf("this trace holds no stalls under %s; to check a lower limit, "
                                  "record with a lower --stall",
                                  format_duration(outcome->stall_threshold_ns).text);
    fflush(stdout);
    if (message)
        print_message(message);
    return exceeded ? EXIT_CHECK_FAILED : EXIT_SUCCESS;
}

static int run(char *const *operands, struct error *err) {
    struct report_outcome outcome;
    options.path = operands[0] ? operands[0] : DEFAULT_TRACE;
    if (print_report(&options, stdout, &outcome, err) < 0)
        return -1;
    return limit_ns == NOT_GIVEN ? EXIT_SUCCESS : check_limit(&outcome, err);
}

static const struct example examples[] = {
    {"uvtrace report", "what blocked the loop in uvtrace.db"},
    {"uvtrace report app.db --iteration 7412", "all that one iteration ran"},
    {"uvtrace report app.db --fail-over 200ms", "fail a CI job on a long stall"},
    {},
};

static const struct flag flags[] = {
    {"json", 0, FLAG_SWITCH, &options.json, nullptr, "print JSON, for scripts"},
    {"iteration", 0, FLAG_NUMBER, &options.iteration, "N", "draw one iteration in full"},
    {"loop", 0, FLAG_NUMBER, &options.loop, "ID", "cover only this loop"},
    {"all", 0, FLAG_SWITCH, &options.all, nullptr, "list every culprit, loop and function"},
    {"fail-over", 0, FLAG_DURATION, &limit_ns, "DUR", "exit 1 if a stall after start-up is longer"},
    {},
};

static const struct verb report = {
    .name = "report",
    .rank = 20,
    .operands = "[FILE]",
    .purpose = "Say whether the loop was blocked, where, and by what.",
    .examples = examples,
    .flags = flags,
    .max_operands = 1,
    .run = run,
};
REGISTER_VERB(report);
