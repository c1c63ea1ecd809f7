#include "cli/manual/manual.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static int run(char *const *operands, struct error *err) {
    static const struct {
        const char *name;
        void (*print)();
    } formats[] = {
        {"man", print_man_page},
        {"bash", print_bash_completion},
        {"zsh", print_zsh_completion},
        {"fish", print_fish_completion},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (strcmp(operands[0], formats[i].name) == 0) {
            formats[i].print();
            return EXIT_SUCCESS;
        }
    }
    return error_set(err, "'%s' is not one of man, bash, zsh and fish", operands[0]);
}

static const struct example examples[] = {
    {"uvtrace manual man | man -l -", "read the man page without installing it"},
    {"source <(uvtrace manual bash)", "complete uvtrace's arguments in this shell"},
    {},
};

static const struct verb manual = {
    .name = "manual",
    .rank = 1000,
    .operands = "man|bash|zsh|fish",
    .purpose = "Print the man page, or a shell's completions.",
    .examples = examples,
    .min_operands = 1,
    .max_operands = 1,
    .hidden = true,
    .run = run,
};
REGISTER_VERB(manual);
