#include "viewer/export/exporter.h"

#include "common/interruption.h"
#include "schemas/stall_json.h"

enum { STEPS_PER_CHECK = 1024, PASS_PARTS = 1000 };

bool exporter_step(struct exporter *exporter, uint64_t time_ns) {
    if (++exporter->steps % STEPS_PER_CHECK || exporter->failed)
        return !exporter->failed;
    const uint64_t part_ns = (exporter->to_ns - exporter->from_ns) / PASS_PARTS + 1;
    const uint64_t passed_ns = MIN(time_ns, exporter->to_ns) - MIN(time_ns, exporter->from_ns);
    progress_update(exporter->progress, exporter->passes_done * PASS_PARTS + passed_ns / part_ns,
                    exporter->pass_count * PASS_PARTS);
    exporter->failed = check_interruption(exporter->err) < 0 || ferror(exporter->out);
    return !exporter->failed;
}

bool exporter_clip(const struct exporter *exporter, uint64_t *start_ns, uint64_t *end_ns) {
    const bool is_instant = *start_ns == *end_ns;
    *start_ns = MAX(*start_ns, exporter->from_ns);
    *end_ns = MIN(*end_ns, exporter->to_ns);
    return is_instant ? *start_ns == *end_ns : *start_ns < *end_ns;
}

void exporter_remark(struct exporter *exporter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct error *remark = exporter->remark;
    g_strlcat(remark->text, *remark->text ? "\n" : "", sizeof remark->text);
    g_strlcat(remark->text, line, sizeof remark->text);
}

char *json_quote(const char *text) {
    json_t *string = json_any_text(text ? text : "");
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}
