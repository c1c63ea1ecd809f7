#include "cli/help.h"

#include <glib.h>
#include <string.h>

void print_overview(FILE *out) {
    fputs(UVTRACE_PURPOSE "\n\n"
                          "  uvtrace record -- node server.js\n"
                          "  uvtrace report\n\n"
                          "Usage: uvtrace VERB [OPTION]... [ARGUMENT]...\n\n",
          out);
    for (const struct verb *const *verb = all_verbs(); *verb; verb++) {
        if (!(*verb)->hidden)
            fprintf(out, "  %-8s  %s\n", (*verb)->name, (*verb)->purpose);
    }
    fputs("\nuvtrace VERB --help describes one verb; uvtrace --version prints the version.\n", out);
}

char *flag_synopsis(const struct flag *flag) {
    const char letter[] = {'-', flag->letter, ',', ' ', '\0'};
    return g_strdup_printf("%s--%s%s%s", flag->letter ? letter : "", flag->name,
                           flag->placeholder ? " " : "",
                           flag->placeholder ? flag->placeholder : "");
}

static void print_examples(const struct example *examples) {
    int width = 0;
    for (const struct example *example = examples; example->command; example++)
        width = MAX(width, (int)strlen(example->command));
    for (const struct example *example = examples; example->command; example++)
        printf("  %-*s  # %s\n", width, example->command, example->comment);
}

void print_verb_help(const struct verb *verb) {
    printf("%s\n\n", verb->purpose);
    print_examples(verb->examples);
    printf("\nUsage: uvtrace %s%s %s\n", verb->name, verb->flags ? " [OPTION]..." : "",
           verb->operands);
    if (verb->flags)
        putchar('\n');
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++) {
        g_autofree char *synopsis = flag_synopsis(flag);
        printf("  %-21s %s", synopsis, flag->help);
        if (flag->initial)
            printf(" (default %s)", flag->initial);
        putchar('\n');
    }
    if (verb->details)
        printf("\n%s\n", verb->details);
}
