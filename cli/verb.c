#include "cli/verb.h"

#include "common/text.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

REGISTRY(uvtrace_verbs, struct verb);

static int by_rank(const void *left, const void *right) {
    return (*(const struct verb *const *)left)->rank - (*(const struct verb *const *)right)->rank;
}

const struct verb *const *all_verbs() {
    static GPtrArray *verbs;
    if (!verbs) {
        verbs = g_ptr_array_new();
        for (const struct verb *const *verb = __start_uvtrace_verbs; verb != __stop_uvtrace_verbs;
             verb++)
            g_ptr_array_add(verbs, (void *)*verb);
        g_ptr_array_sort(verbs, by_rank);
        g_ptr_array_add(verbs, nullptr);
    }
    return (const struct verb *const *)verbs->pdata;
}

void print_message(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = text_escape(*line, false);
        fprintf(stderr, "%s%s\n", line == lines ? "uvtrace: " : "", safe);
    }
}
