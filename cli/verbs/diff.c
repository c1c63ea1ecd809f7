#include "viewer/diff/diff.h"
#include "cli/verb.h"

static bool as_json;

static int run(char *const *operands, struct error *err) {
    return print_diff(operands[0], operands[1], as_json, stdout, err);
}

static const struct example examples[] = {
    {"uvtrace diff uvtrace.db.old uvtrace.db", "the last two recordings"},
    {"uvtrace diff main.db branch.db --json", "for a script"},
    {},
};

static const struct flag flags[] = {
    {"json", 0, FLAG_SWITCH, &as_json, nullptr, "print JSON, for scripts"},
    {},
};

static const struct verb diff = {
    .name = "diff",
    .rank = 110,
    .operands = "BEFORE AFTER",
    .purpose = "Compare two traces, to see whether a fix worked.",
    .examples = examples,
    .flags = flags,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
REGISTER_VERB(diff);
