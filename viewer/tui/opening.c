#include "viewer/tui/opening.h"
#include "viewer/likeliest_loop.h"

#include <inttypes.h>

static int refuse_empty(struct trace *trace, struct error *err) {
    const char *notice = nullptr;
    TRACE_ROWS (row, trace, "SELECT text FROM notices LIMIT 1")
        notice = row_text(&row, 0);
    return error_set(err, "%s holds no event loop, so there is nothing to show.%s%s",
                     trace_info(trace)->path, notice ? "\n" : "", notice ? notice : "");
}

int model_open_at(struct model *model, const struct tui_options *options, struct error *err) {
    struct trace *trace = model->trace;
    const bool has_time = options->at_ns != TUI_UNSET,
               has_iteration = options->iteration != TUI_UNSET;
    if (has_time && has_iteration)
        return error_set(err, "give --at or --iteration, not both");
    if (options->loop != TUI_UNSET && !trace_loop(trace, (int64_t)options->loop))
        return error_set(err, "%s has no loop %" PRIu64 ".\nuvtrace report --json lists its loops.",
                         trace_info(trace)->path, options->loop);
    model_choose_loop(
        model, options->top ? 0
               : options->loop != TUI_UNSET
                   ? (int64_t)options->loop
                   : likeliest_loop(trace, (int64_t)options->at_ns, (int64_t)options->iteration));
    if (trace_check(trace, err) < 0)
        return -1;
    if (!model->loop.id)
        return options->top || model_is_live(model) ? 0 : refuse_empty(trace, err);
    if ((has_time && !model_select_time(model, options->at_ns)) ||
        (has_iteration && !model_select_iteration(model, options->iteration)))
        return error_set(err, "%s", model->message);
    return trace_check(trace, err);
}
