#include "collector/daemon/recover.h"
#include "cli/verb.h"
#include "viewer/report/summary.h"

static const char *path;
static uint64_t stall_threshold_ns;

static int run(char *const *, struct error *err) {
    return recover_trace(path, stall_threshold_ns, err) < 0 ? -1 : print_summary(path, stdout, err);
}

static const struct verb recover = {
    .name = "recover",
    .rank = 70,
    .operands = "",
    .purpose = "Make a trace of the last moments of programs that had no collector.",
    .details = "It reads the rings in $UVTRACE_DIR, of dead and of running programs, and changes "
               "none.\nA loop that died while busy is listed as an ongoing stall.",
    .examples = (const struct example[]){{"uvtrace recover", "after a crash or kill -9"},
                                         {"uvtrace recover -o crash.db", "choose the trace file"},
                                         {}},
    .flags = (const struct flag[]){OUTPUT_FLAG(&path), STALL_FLAG(&stall_threshold_ns), {}},
    .run = run,
};
REGISTER_VERB(recover);
