#include "collector/doctor/doctor.h"
#include "cli/installation.h"
#include "cli/verb.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>

static void examine(GPtrArray *findings, const char *program) {
    struct error err;
    g_autofree char *shim = find_own_library(SHIM_NAME, &err);
    findings_add(findings, shim ? GRADE_OK : GRADE_BROKEN, "shim", "%s", shim ? shim : err.text);
    examine_machine(findings);
    g_autofree char *default_program = program ? nullptr : g_find_program_in_path("node");
    if (!program && !default_program)
        return;
    g_autofree char *node = examine_program(findings, program ? program : default_program);
    if (node && shim)
        try_node(findings, node, shim);
}

static void print_finding(const struct finding *finding) {
    static const char *const grades[] = {"ok", "limited", "broken"};
    g_auto(GStrv) lines = g_strsplit(finding->text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = text_escape(*line, !g_get_charset(nullptr));
        printf("  %-8s %-9s %s\n", line == lines ? grades[finding->grade] : "",
               line == lines ? finding->topic : "", safe);
    }
}

static int run(char *const *operands, struct error *) {
    static const char *const verdicts[] = {
        "OK  Everything that was checked works.",
        "LIMITED  Programs run as they would, but a trace will lack something.",
        "BROKEN  Something must be mended before there can be a trace."};
    g_autoptr(GPtrArray) findings = findings_new();
    examine(findings, operands[0]);
    enum grade worst = GRADE_OK;
    for (guint i = 0; i < findings->len; i++)
        worst = MAX(worst, ((const struct finding *)findings->pdata[i])->grade);
    printf("%s\n\n", verdicts[worst]);
    for (guint i = 0; i < findings->len; i++)
        print_finding(findings->pdata[i]);
    return worst == GRADE_BROKEN ? EXIT_CHECK_FAILED : EXIT_SUCCESS;
}

static const struct example examples[] = {
    {"uvtrace doctor", "check this machine, and its node"},
    {"uvtrace doctor -- nvim", "check another program"},
    {},
};

static const struct verb doctor = {
    .name = "doctor",
    .rank = 120,
    .operands = "[-- CMD...]",
    .purpose = "Say what will work on this machine, and how to mend what will not.",
    .details = "CMD itself is not run. If it is Node or a Node script, that Node is tried with a\n"
               "short script of uvtrace's own. Exits with 1 if nothing could be traced.",
    .examples = examples,
    .max_operands = SIZE_MAX,
    .run = run,
};
REGISTER_VERB(doctor);
