#include "cli/flags.h"

#include "common/units.h"
#include "schemas/names.h"

#include <getopt.h>
#include <glib.h>

enum { FIRST_LONG_OPTION = 256 };

static int parse_features(const char *text, uint32_t *features, struct error *err) {
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    for (char **name = names; *name; name++) {
        const int feature = id_of_name(feature_name, FEATURE_COUNT, g_strstrip(*name));
        if (feature < 0)
            return error_set(err, "'%s' is not one of v8, stacks, source and requests", *name);
        *features |= 1U << feature;
    }
    return 0;
}

static int parse_number(const char *text, uint64_t *number, struct error *err) {
    // Reports group their digits, and people paste from them.
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, ",", "", 0);
    if (!g_ascii_string_to_unsigned(digits->str, 10, 0, INT64_MAX, number, nullptr))
        return error_set(err, "'%s' is not a whole number", text);
    return 0;
}

static int parse_value(const struct flag *flag, const char *text, struct error *err) {
    switch (flag->type) {
    case FLAG_SWITCH:
        *(bool *)flag->value = true;
        return 0;
    case FLAG_TEXT:
    case FLAG_PATH:
        *(const char **)flag->value = text;
        return *text ? 0 : error_set(err, "the value is empty");
    case FLAG_NUMBER:
        return parse_number(text, flag->value, err);
    case FLAG_DURATION:
        return parse_duration(text, flag->value, err);
    case FLAG_SIZE:
        return parse_size(text, flag->value, err);
    case FLAG_FEATURES:
        return parse_features(text, flag->value, err);
    }
    return 0;
}

static int set_flag(const struct flag *flag, const char *text, struct error *err) {
    struct error cause;
    if (parse_value(flag, text, &cause) < 0)
        return error_set(err, "--%s: %s", flag->name, cause.text);
    return 0;
}

static const struct flag *flag_of_option(const struct verb *verb, int option) {
    if (option >= FIRST_LONG_OPTION)
        return &verb->flags[option - FIRST_LONG_OPTION];
    for (const struct flag *flag = verb->flags; option && flag && flag->name; flag++) {
        if (flag->letter == option)
            return flag;
    }
    return nullptr;
}

static int read_options(const struct verb *verb, int count, char **arguments, bool *wants_help,
                        struct error *err) {
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_autoptr(GString) letters = g_string_new(verb->runs_command ? "+:h" : ":h");
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++) {
        const bool has_value = flag->type != FLAG_SWITCH;
        const struct option option = {flag->name, has_value, nullptr,
                                      FIRST_LONG_OPTION + (int)options->len};
        g_array_append_val(options, option);
        if (flag->letter)
            g_string_append_printf(letters, "%c%s", flag->letter, has_value ? ":" : "");
        if (flag->initial && set_flag(flag, flag->initial, err) < 0)
            return -1;
    }
    const struct option help = {"help", no_argument, nullptr, 'h'};
    g_array_append_val(options, help);

    for (int option;
         (option = getopt_long(count, arguments, letters->str,
                               &g_array_index(options, struct option, 0), nullptr)) >= 0;) {
        const struct flag *flag = flag_of_option(verb, option);
        if (option == 'h')
            *wants_help = true;
        else if (option == ':')
            return error_set(err, "%s needs a value", arguments[optind - 1]);
        else if (!flag && optopt >= FIRST_LONG_OPTION)
            return error_set(err, "--%s takes no value", flag_of_option(verb, optopt)->name);
        else if (!flag && optopt)
            return error_set(err, "%s has no option -%c", verb->name, optopt);
        else if (!flag)
            return error_set(err, "%s has no option %s", verb->name, arguments[optind - 1]);
        else if (set_flag(flag, optarg, err) < 0)
            return -1;
    }
    return 0;
}

char *const *parse_flags(const struct verb *verb, int count, char **arguments, bool *wants_help,
                         struct error *err) {
    if (read_options(verb, count, arguments, wants_help, err) < 0)
        return nullptr;
    char *const *operands = arguments + optind;
    const size_t given = (size_t)(count - optind);
    if (*wants_help)
        return operands;
    if (given < verb->min_operands)
        error_set(err, "too few arguments: uvtrace %s %s", verb->name, verb->operands);
    else if (!verb->runs_command && given > verb->max_operands)
        error_set(err, "%s does not expect '%s'", verb->name, operands[verb->max_operands]);
    else
        return operands;
    return nullptr;
}
