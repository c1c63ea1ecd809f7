#include "collector/symbols/short_name.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

static bool ends_in_word(const GString *name) {
    const char last = name->len ? name->str[name->len - 1] : '\0';
    return g_ascii_isalnum(last) || last == '_' || last == ' ' || last & 0x80;
}

// The length of "operator<<" and its like, whose brackets enclose nothing; otherwise 0.
static size_t operator_length(const char *text) {
    static const char word[] = "operator";
    if (!g_str_has_prefix(text, word))
        return 0;
    const char *sign = text + strlen(word);
    return strlen(word) + (g_str_has_prefix(sign, "()") ? 2 : strspn(sign, "<>=-"));
}

static const char *skip_brackets(const char *text, char closing) {
    const char opening = *text;
    for (int depth = 0; *text; text++) {
        depth += (*text == opening) - (*text == closing);
        if (depth == 0)
            return text + 1;
    }
    return text;
}

static char *without_details(const char *text) {
    static const char anonymous[] = "(anonymous namespace)::", qualifier[] = " const::";
    GString *name = g_string_new(nullptr);
    while (*text) {
        const size_t kept = operator_length(text);
        if (kept) {
            g_string_append_len(name, text, (gssize)kept);
            text += kept;
        } else if (g_str_has_prefix(text, anonymous)) {
            text += strlen(anonymous);
        } else if (g_str_has_prefix(text, "::$_")) { // Clang's name for a lambda, counted from 0.
            char *end;
            g_string_append_printf(name, "::{lambda#%lu}",
                                   strtoul(text + strlen("::$_"), &end, 10) + 1);
            text = end;
        } else if (g_str_has_prefix(text, qualifier)) {
            text += strlen(" const");
        } else if (g_str_has_prefix(text, "[abi:")) {
            text = skip_brackets(text, ']');
            text = *text == '<' ? skip_brackets(text, '>') : text;
        } else if (*text == '(') {
            text = skip_brackets(text, ')');
        } else if (*text == '<' && (ends_in_word(name) || g_str_has_suffix(name->str, ")"))) {
            text = skip_brackets(text, '>'); // Rust's "<Type as Trait>::method" stays.
        } else {
            g_string_append_c(name, *text++);
        }
    }
    return g_strchomp(g_string_free(name, FALSE));
}

char *short_function_name(const char *symbol) {
    static const char *const suffixes[] = {"@",           ".cold",      ".part.", ".isra.",
                                           ".constprop.", ".lto_priv.", ".llvm.", ".localalias"};
    g_autofree char *plain = g_strdup(symbol);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);
        if (suffix && suffix != plain)
            *suffix = '\0';
    }
    char *demangled = cplus_demangle(plain, DMGL_AUTO);
    char *name = without_details(demangled ? demangled : plain);
    free(demangled);
    return name;
}
