#include "cli/verb.h"
#include "viewer/tui/tui.h"

static int run(char *const *operands, struct error *err) {
    const struct tui_options options = {true, TUI_UNSET, TUI_UNSET, TUI_UNSET};
    return tui_run(operands[0] ? operands[0] : DEFAULT_TRACE, &options, err);
}

static const struct verb top = {
    .name = "top",
    .rank = 60,
    .operands = "[FILE]",
    .purpose = "Watch every loop in a trace that is being written.",
    .details = "A loop that is stuck comes first, with the line that it is stuck on. "
               "Enter opens the selected loop in the viewer.",
    .examples =
        (const struct example[]){
            {"uvtrace top", "follow " DEFAULT_TRACE},
            {"uvtrace top app.db", "follow what collect or record is writing"},
            {},
        },
    .max_operands = 1,
    .run = run,
};
REGISTER_VERB(top);
