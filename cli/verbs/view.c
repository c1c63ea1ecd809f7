#include "cli/verb.h"
#include "viewer/tui/tui.h"

static struct tui_options options = {.loop = TUI_UNSET, .at_ns = TUI_UNSET, .iteration = TUI_UNSET};

static int run(char *const *operands, struct error *err) {
    return tui_run(operands[0] ? operands[0] : DEFAULT_TRACE, &options, err);
}

static const struct verb view = {
    .name = "view",
    .rank = 30,
    .operands = "[FILE]",
    .purpose = "Explore a trace in the terminal, from the whole run down to one drain.",
    .details = "It opens on the worst stall, and follows a file that is being written. "
               "Press ? for its keys.",
    .examples =
        (const struct example[]){
            {"uvtrace view", "open " DEFAULT_TRACE},
            {"uvtrace view app.db --at 12.4s", "open at a time that the report gave"},
            {"uvtrace view app.db --loop 2", "open a worker's or a child's loop"},
            {},
        },
    .flags =
        (const struct flag[]){
            {"at", 0, FLAG_DURATION, &options.at_ns, "DUR", "open at this time from the start",
             nullptr},
            {"iteration", 0, FLAG_NUMBER, &options.iteration, "N", "open at this iteration",
             nullptr},
            {"loop", 0, FLAG_NUMBER, &options.loop, "ID", "open this loop", nullptr},
            {},
        },
    .max_operands = 1,
    .run = run,
};
REGISTER_VERB(view);
