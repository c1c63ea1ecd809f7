#include "cli/manual/manual.h"

#include "schemas/names.h"

#include <glib.h>
#include <string.h>

const struct verb **shown_verbs() {
    GPtrArray *verbs = g_ptr_array_new();
    for (const struct verb *const *verb = all_verbs(); *verb; verb++) {
        if (!(*verb)->hidden)
            g_ptr_array_add(verbs, (void *)*verb);
    }
    g_ptr_array_add(verbs, nullptr);
    return (const struct verb **)g_ptr_array_free(verbs, FALSE);
}

char *flag_choices(const struct flag *flag) {
    if (flag->type == FLAG_FEATURES) {
        GString *names = g_string_new(nullptr);
        for (uint32_t feature = 0; feature < FEATURE_COUNT; feature++)
            g_string_append_printf(names, "%s%s", feature ? " " : "", feature_name(feature));
        return g_string_free(names, FALSE);
    }
    const bool lists_them = flag->placeholder && strchr(flag->placeholder, '|');
    return lists_them ? g_strdelimit(g_strdup(flag->placeholder), "|", ' ') : nullptr;
}
