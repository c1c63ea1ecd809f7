#include "cli/help.h"
#include "cli/manual/manual.h"

#include <glib.h>

static const char closing_sections[] = {
#embed "cli/manual/closing_sections.roff"
    , 0};

// Prints whole lines, in which roff finds no request and changes no character.
static void print_text(const char *text) {
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar letter = g_utf8_get_char(at);
        if ((at == text || at[-1] == '\n') && letter == '.')
            fputs("\\&", stdout);
        if (letter == '-')
            fputs("\\-", stdout);
        else if (letter == '\'')
            fputs("\\(aq", stdout);
        else if (letter == '\\')
            fputs("\\e", stdout);
        else if (letter > 0x7f)
            printf("\\[u%04X]", letter);
        else
            putchar((int)letter);
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag) {
    g_autofree char *synopsis = flag_synopsis(flag);
    fputs(".TP\n.B ", stdout);
    print_text(synopsis);
    print_text(flag->help);
    if (flag->initial) {
        g_autofree char *initial = g_strdup_printf("(default %s)", flag->initial);
        print_text(initial);
    }
}

static void print_verb(const struct verb *verb) {
    g_autofree char *usage = g_strdup_printf("uvtrace %s%s %s", verb->name,
                                             verb->flags ? " [OPTION]..." : "", verb->operands);
    fputs(".SS ", stdout);
    print_text(usage);
    print_text(verb->purpose);
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++)
        print_flag(flag);
    if (verb->details) {
        puts(".PP\n.nf"); // It is laid out already.
        print_text(verb->details);
        puts(".fi");
    }
    for (const struct example *example = verb->examples; example->command; example++) {
        fputs(".TP\n$ ", stdout);
        print_text(example->command);
        print_text(example->comment);
    }
}

void print_man_page() {
    puts(".TH UVTRACE 1 \"\" \"uvtrace " UVTRACE_VERSION "\"\n"
         ".nh\n.ad l\n"
         ".SH NAME\n"
         "uvtrace \\- " UVTRACE_PURPOSE "\n"
         ".SH SYNOPSIS\n"
         ".B uvtrace\n"
         "VERB [OPTION]... [ARGUMENT]...\n"
         ".SH VERBS");
    g_autofree const struct verb **verbs = shown_verbs();
    for (const struct verb **verb = verbs; *verb; verb++)
        print_verb(*verb);
    fputs(closing_sections, stdout);
}
