#include "collector/import/import.h"
#include "cli/verb.h"
#include "common/interruption.h"
#include "viewer/report/summary.h"

static struct import_options options;

static int run_import(char *const *operands, struct error *err) {
    struct progress progress = progress_begin("Reading");
    options.progress = &progress;
    defer_interruptions();
    const int rc = import_trace(operands[0], &options, err);
    progress_clear(&progress);
    options.progress = nullptr;
    resume_interruptions();
    return rc < 0 ? -1 : print_summary(options.output, stderr, err);
}

static const struct verb import = {
    .name = "import",
    .rank = 80,
    .operands = "INPUT",
    .purpose = "Make a trace from a Chrome performance trace or an LTTng session.",
    .details = "INPUT is a file as DevTools or Puppeteer saves it, gzipped or not (- reads the\n"
               "standard input), or a folder that holds LTTng's CTF output.",
    .examples =
        (const struct example[]){
            {"uvtrace import Trace.json.gz -o page.db", "a page's event loop"},
            {"uvtrace import ~/lttng-traces -o app.db", "what UVTRACE_LTTNG=1 sent to LTTng"},
            {},
        },
    .flags = (const struct flag[]){OUTPUT_FLAG(&options.output),
                                   STALL_FLAG(&options.stall_threshold_ns),
                                   MAX_SIZE_FLAG(&options.max_bytes),
                                   {}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_import,
};
REGISTER_VERB(import);
