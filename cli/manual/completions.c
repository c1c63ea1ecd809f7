#include "cli/manual/manual.h"

#include <glib.h>
#include <stdio.h>

static const char bash_logic[] = {
#embed "cli/manual/completion.bash"
    , 0};

static void print_bash_verb(const struct verb *verb) {
    printf("    %s)\n        operands=%s\n        flags=([--help]=none", verb->name,
           verb->runs_command   ? "command"
           : verb->max_operands ? "file"
                                : "none");
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++) {
        g_autofree char *choices = flag_choices(flag);
        g_autofree char *value = g_shell_quote(choices                     ? choices
                                               : flag->type == FLAG_SWITCH ? "none"
                                               : flag->type == FLAG_PATH   ? "file"
                                                                           : "");
        printf(" [--%s]=%s", flag->name, value);
        if (flag->letter)
            printf(" [-%c]=%s", flag->letter, value);
    }
    puts(")\n        ;;");
}

void print_bash_completion() {
    g_autofree const struct verb **verbs = shown_verbs();
    fputs("_uvtrace_describe() {\n    verbs='", stdout);
    for (const struct verb **verb = verbs; *verb; verb++)
        printf("%s ", (*verb)->name);
    puts("--help --version'\n    case $1 in");
    for (const struct verb **verb = verbs; *verb; verb++)
        print_bash_verb(*verb);
    printf("    esac\n}\n\n%s", bash_logic);
}

// With a backslash before each of `special`. For g_free.
static char *escaped(const char *text, const char *special) {
    GString *result = g_string_new(nullptr);
    for (; *text; text++)
        g_string_append_printf(result, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    return g_string_free(result, FALSE);
}

static char *zsh_value(const struct flag *flag) {
    if (flag->type == FLAG_SWITCH)
        return g_strdup("");
    g_autofree char *choices = flag_choices(flag), *name = escaped(flag->placeholder, ":");
    if (flag->type == FLAG_FEATURES)
        return g_strdup_printf(":%s:_values -s , feature %s", name, choices);
    if (choices)
        return g_strdup_printf(":%s:(%s)", name, choices);
    return g_strdup_printf(":%s:%s", name, flag->type == FLAG_PATH ? "_files" : " ");
}

static void print_zsh_verb(const struct verb *verb) {
    printf("%s)\n    _arguments -S%s '--help[describe this verb]'", verb->name,
           verb->runs_command ? " -A '-*'" : "");
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++) {
        g_autofree char *help = escaped(flag->help, "[]\\"), *value = zsh_value(flag);
        g_autofree char *rest = g_strdup_printf("[%s]%s", help, value);
        g_autofree char *quoted = g_shell_quote(rest);
        printf(" \\\n        --%s%s%s", flag->name, *value ? "=" : "", quoted);
        if (flag->letter)
            printf(" \\\n        -%c%s%s", flag->letter, *value ? "+" : "", quoted);
    }
    printf(" %s\n    ;;\n", verb->runs_command   ? "'*:::command:_normal'"
                            : verb->max_operands ? "'*:file:_files'"
                                                 : "");
}

void print_zsh_completion() {
    g_autofree const struct verb **verbs = shown_verbs();
    puts("#compdef uvtrace\n\nlocal -a verbs=(");
    for (const struct verb **verb = verbs; *verb; verb++) {
        g_autofree char *purpose = g_shell_quote((*verb)->purpose);
        printf("    %s:%s\n", (*verb)->name, purpose);
    }
    puts(")\nif ((CURRENT == 2)); then\n    _describe verb verbs\n    return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const struct verb **verb = verbs; *verb; verb++)
        print_zsh_verb(*verb);
    puts("esac");
}

static void print_fish_verb(const struct verb *verb) {
    g_autofree char *purpose = escaped(verb->purpose, "'\\");
    g_autofree char *start =
        g_strdup_printf("complete -c uvtrace -n '__uvtrace_in %s'", verb->name);
    printf("\ncomplete -c uvtrace -n __fish_use_subcommand -f -a %s -d '%s'\n", verb->name,
           purpose);
    printf("%s -l help -d 'describe this verb'\n", start);
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++) {
        g_autofree char *help = escaped(flag->help, "'\\"), *choices = flag_choices(flag);
        printf("%s -l %s -d '%s'", start, flag->name, help);
        if (flag->letter)
            printf(" -s %c", flag->letter);
        if (choices)
            printf(" -a '%s'", choices);
        puts(flag->type == FLAG_SWITCH ? "" : flag->type == FLAG_PATH ? " -r" : " -x");
    }
}

void print_fish_completion() {
    puts("function __uvtrace_in\n"
         "    set -l words (commandline -opc)\n"
         "    test \"$words[2]\" = $argv[1]; and not contains -- -- $words\n"
         "end\n\n"
         "complete -c uvtrace -n 'contains -- -- (commandline -opc)' -f -a '(complete -C "
         "(string replace -r -- \"^.*? -- \" \"\" (commandline -cp)))'");
    g_autofree const struct verb **verbs = shown_verbs();
    for (const struct verb **verb = verbs; *verb; verb++)
        print_fish_verb(*verb);
}
