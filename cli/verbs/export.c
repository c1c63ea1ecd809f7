#include "viewer/export/export.h"
#include "cli/verb.h"
#include "common/interruption.h"

static struct export_options options = {.stall = EXPORT_NO_STALL, .to_ns = EXPORT_TO_END};

static int run_export(char *const *operands, struct error *err) {
    struct progress progress = progress_begin("Exporting");
    struct error remark;
    options.path = operands[0] ? operands[0] : DEFAULT_TRACE;
    options.progress = &progress;
    defer_interruptions();
    const int rc = export_trace(&options, &remark, err);
    progress_clear(&progress);
    options.progress = nullptr;
    resume_interruptions();
    if (rc == 0 && *remark.text)
        print_message(remark.text);
    return rc;
}

static const struct verb export = {
    .name = "export",
    .rank = 90,
    .operands = "[FILE]",
    .purpose = "Write a trace for Perfetto, DevTools, VS Code, speedscope or a flame graph.",
    .details = "Without --format, a name that ends in .json, .cpuprofile or .folded sets it.",
    .examples =
        (const struct example[]){
            {"uvtrace export --format chrome -o app.json", "a timeline, for Perfetto"},
            {"uvtrace export --stall 1 -o stall.cpuprofile", "one stall, for VS Code"},
            {"uvtrace export --format folded --to 2s", "the first two seconds, as folded stacks"},
            {},
        },
    .flags =
        (const struct flag[]){
            {"format", 0, FLAG_TEXT, &options.format, "NAME", "chrome, cpuprofile or folded"},
            {"output", 'o', FLAG_PATH, &options.output, "OUT",
             "the file to write, instead of the standard output"},
            {"stall", 0, FLAG_NUMBER, &options.stall, "N", "only the stall with this id"},
            {"loop", 0, FLAG_NUMBER, &options.loop, "N", "only the loop with this id"},
            {"from", 0, FLAG_DURATION, &options.from_ns, "TIME",
             "only from this time in the trace"},
            {"to", 0, FLAG_DURATION, &options.to_ns, "TIME", "only up to this time"},
            {},
        },
    .max_operands = 1,
    .run = run_export,
};
REGISTER_VERB(export);
