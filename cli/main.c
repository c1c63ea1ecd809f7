#include "cli/flags.h"
#include "cli/help.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const struct verb *find_verb(const char *name) {
    for (const struct verb *const *verb = all_verbs(); *verb; verb++) {
        if (strcmp((*verb)->name, name) == 0)
            return *verb;
    }
    return nullptr;
}

static int run_verb(const struct verb *verb, int count, char **arguments, struct error *err) {
    bool wants_help = false;
    struct error cause;
    char *const *operands = parse_flags(verb, count, arguments, &wants_help, &cause);
    if (!operands)
        return error_set(err, "%s\nSee uvtrace %s --help.", cause.text, verb->name);
    if (wants_help) {
        print_verb_help(verb);
        return EXIT_SUCCESS;
    }
    const int status = verb->run(operands, err);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return error_set(err, "cannot write the output: %s", strerror(errno));
    return status;
}

int main(int count, char **arguments) {
    setlocale(LC_CTYPE, "");
    if (count < 2) {
        print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    const char *name = arguments[1];
    if (strcmp(name, "--version") == 0) {
        puts("uvtrace " UVTRACE_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        const struct verb *topic = count > 2 ? find_verb(arguments[2]) : nullptr;
        if (topic)
            print_verb_help(topic);
        else
            print_overview(stdout);
        return EXIT_SUCCESS;
    }
    struct error err;
    const struct verb *verb = find_verb(name);
    const int status =
        verb ? run_verb(verb, count - 1, arguments + 1, &err)
             : error_set(&err, "there is no verb '%s'.\nuvtrace --help lists the verbs.", name);
    if (status >= 0)
        return status;
    print_message(err.text);
    return verb && verb->runs_command ? EXIT_OWN_FAILURE : EXIT_BAD_INPUT;
}
