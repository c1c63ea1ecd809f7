#include "collector/doctor/doctor.h"

static void free_finding(void *finding) {
    g_free(((struct finding *)finding)->text);
    g_free(finding);
}

GPtrArray *findings_new() {
    return g_ptr_array_new_with_free_func(free_finding);
}

void findings_add(GPtrArray *findings, enum grade grade, const char *topic, const char *format,
                  ...) {
    struct finding *finding = g_new(struct finding, 1);
    va_list arguments;
    va_start(arguments, format);
    *finding = (struct finding){grade, topic, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_ptr_array_add(findings, finding);
}
