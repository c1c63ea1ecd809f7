#include "viewer/export/export.h"

#include "common/interruption.h"
#include "common/units.h"
#include "viewer/export/exporter.h"
#include "viewer/export/output.h"
#include "viewer/stalls.h"

#include <inttypes.h>

struct format {
    const char *name, *suffix;
    void (*write)(struct exporter *exporter);
};

static const struct format formats[] = {
    {"chrome", ".json", write_chrome},
    {"cpuprofile", ".cpuprofile", write_cpuprofile},
    {"folded", ".folded", write_folded},
};

static const struct format *choose_format(const struct export_options *options, struct error *err) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (options->format
                ? g_str_equal(options->format, formats[i].name)
                : options->output && g_str_has_suffix(options->output, formats[i].suffix))
            return &formats[i];
    }
    if (options->format)
        error_set(err, "there is no format '%s'.\nUse chrome, cpuprofile or folded.",
                  options->format);
    else
        error_set(err, "say which format: --format chrome, cpuprofile or folded.");
    return nullptr;
}

static int select_stall(struct exporter *exporter, const struct export_options *options,
                        struct error *err) {
    if (options->from_ns || options->to_ns != EXPORT_TO_END || options->loop)
        return error_set(err, "--stall sets the loop and the time, so it goes without --loop, "
                              "--from and --to.");
    const struct stall_filter filter = {.id = (int64_t)options->stall, .with_startup = true};
    g_autoptr(GArray) found = filter.id > 0 ? trace_stalls(exporter->trace, filter) : nullptr;
    if (trace_check(exporter->trace, err) < 0)
        return -1;
    if (!found || !found->len)
        return error_set(err,
                         "%s has no stall %" PRIu64 ".\nuvtrace report --json gives each one's id.",
                         options->path, options->stall);
    const struct stall *stall = &g_array_index(found, struct stall, 0);
    exporter->from_ns = stall->start_ns;
    exporter->to_ns = stall->start_ns + stall->duration_ns;
    exporter->is_one_stall = true;
    g_ptr_array_add(exporter->loops, (void *)trace_loop(exporter->trace, stall->loop));
    return 0;
}

static int select_range(struct exporter *exporter, const struct export_options *options,
                        struct error *err) {
    const uint64_t end_ns = trace_info(exporter->trace)->end_ns;
    if (options->from_ns >= options->to_ns)
        return error_set(err, "--from must be before --to.");
    if (options->from_ns && options->from_ns >= end_ns)
        return error_set(err, "%s ends at %s, before --from.", options->path,
                         format_duration(end_ns).text);
    exporter->from_ns = options->from_ns;
    exporter->to_ns = MIN(options->to_ns, end_ns);
    size_t count;
    const struct loop *loops = trace_loops(exporter->trace, &count);
    for (size_t i = 0; i < count; i++) {
        if (!options->loop || (uint64_t)loops[i].id == options->loop)
            g_ptr_array_add(exporter->loops, (void *)&loops[i]);
    }
    if (exporter->loops->len)
        return 0;
    if (!options->loop)
        return error_set(err, "%s is empty: it has no loop.", options->path);
    return error_set(err, "%s has no loop %" PRIu64 ".\nuvtrace report --json gives each one's id.",
                     options->path, options->loop);
}

static int write_output(struct exporter *exporter, const struct format *format,
                        const struct export_options *options, struct error *err) {
    struct output output;
    if (output_open(&output, options->output, options->path, err) < 0)
        return -1;
    exporter->out = output.file;
    exporter->progress = isatty(fileno(output.file)) ? nullptr : options->progress;
    format->write(exporter);
    const bool is_whole =
        !exporter->failed && trace_check(exporter->trace, err) == 0 && check_interruption(err) == 0;
    return output_close(&output, is_whole, err);
}

int export_trace(const struct export_options *options, struct error *remark, struct error *err) {
    *remark->text = '\0';
    const struct format *format = choose_format(options, err);
    struct trace *trace = format ? trace_open(options->path, err) : nullptr;
    if (!trace)
        return -1;
    g_autoptr(GPtrArray) loops = g_ptr_array_new();
    struct exporter exporter = {trace, loops, .remark = remark, .err = err};
    const bool has_stall = options->stall != EXPORT_NO_STALL;
    int rc = (has_stall ? select_stall : select_range)(&exporter, options, err);
    if (rc == 0)
        rc = write_output(&exporter, format, options, err);
    trace_close(trace);
    return rc;
}
