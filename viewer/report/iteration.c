#include "viewer/report/iteration.h"

#include "common/units.h"
#include "schemas/names.h"
#include "schemas/stall_json.h"
#include "viewer/bar.h"
#include "viewer/likeliest_loop.h"
#include "viewer/report/json.h"
#include "viewer/report/outline.h"
#include "viewer/report/sections.h"
#include "viewer/wording.h"

#include <math.h>

enum { MAX_SPANS = 40, MAX_STALLS = 4, MAX_TREE_DEPTH = 8 };

static const struct loop *choose_loop(const struct findings *findings, uint64_t number) {
    const int64_t id = findings->scope == ALL_LOOPS
                           ? likeliest_loop(findings->trace, -1, (int64_t)MIN(number, INT64_MAX))
                           : findings->scope;
    const struct loop *loop = trace_loop(findings->trace, id);
    return loop ? loop : findings_loop(findings, 0);
}

static int explain_absence(const struct findings *findings, const struct loop *loop,
                           uint64_t number, struct error *err) {
    g_autofree char *label = loop_label(loop);
    if (number >= 1 && number <= loop->iterations)
        return error_set(err, "the trace does not hold iteration %s: %s", format_count(number).text,
                         loop->lost_events ? "its events were lost, or dropped to save space"
                         : trace_info(findings->trace)->dropped_chunks
                             ? "its detail was dropped to save space"
                             : "its detail is damaged or not yet written, or it ran nested");
    return error_set(err, "there is no iteration %s: %s ran %s%s%s", format_count(number).text,
                     label, loop->iterations ? "iterations 1 to " : "",
                     loop->iterations ? format_count(loop->iterations).text : "none",
                     findings->loops->len > 1 ? ".\n--loop chooses another loop." : "");
}

static void print_header(struct page *page, struct trace *trace, const struct loop *loop,
                         const struct iteration *iteration) {
    g_autofree char *label = loop_label(loop);
    page_phrase(page, 0, "", INK_STRONG, "Iteration %s of %s", format_count(iteration->number).text,
                label);
    page_phrase(page, 0, " · ", INK_PLAIN, "at %s", format_duration(iteration->start_ns).text);
    page_phrase(page, 0, " · ", INK_PLAIN, "busy %s, waiting %s",
                format_duration(iteration->busy_ns).text,
                format_duration(iteration->waiting_ns).text);
    page_phrase(page, 0, " · ", INK_PLAIN, "%s callback%s", format_count(iteration->callbacks).text,
                plural(iteration->callbacks));
    if (iteration->partial)
        page_phrase(page, 0, " · ", INK_WARNING, "only partly seen");
    page_end_line(page);
    struct bar bar;
    struct legend legend = {};
    bar_from_detail(&bar, trace, loop, iteration);
    page->x = bar_draw(page->line, 0, 0, page->width - 1, &bar, bar.busy_ns, &legend);
    page_end_line(page);
    g_autofree char *text = legend_text(legend);
    page_prose(page, 0, INK_DIM, "%s", text);
    page_gap(page);
}

static int track_columns(const struct page *page) {
    return page->width / 6;
}

static void put_track(struct page *page, const struct outline_span *entry, uint64_t whole_ns) {
    const struct span *span = &entry->span;
    const int columns = track_columns(page);
    const double scale = columns / (double)MAX(whole_ns, 1);
    const int from = (int)fmin((double)entry->busy_offset_ns * scale, columns - 1);
    const int length = (int)lround(fmin((double)entry->busy_ns * scale, columns - from));
    const enum fill fill = span->type == SPAN_GC      ? FILL_GC
                           : span->type == SPAN_DRAIN ? fill_of_queue((enum queue)span->detail)
                                                      : FILL_CALLBACK;
    if (span->type != SPAN_WAIT)
        canvas_fill(page->line, page->x + 2 + from, 0, MAX(length, 1), phase_ink(span->phase),
                    length ? fill_glyph(fill) : "▏");
    page->x += columns + 4;
}

static int tree_column(const struct page *page, uint32_t depth) {
    return 18 + track_columns(page) + 4 + 2 * (int)MIN(depth, MAX_TREE_DEPTH);
}

static void print_span(struct page *page, struct trace *trace, int64_t loop,
                       const struct iteration *iteration, const struct outline_span *entry) {
    const struct span *span = &entry->span;
    const bool is_phase = span->type == SPAN_PHASE, is_wait = span->type == SPAN_WAIT;
    g_autofree char *label = span_label(trace, loop, span);
    g_autofree char *remark = span_remark(span);
    const uint64_t ns = is_wait ? span->end_ns - span->start_ns : entry->busy_ns;
    page_right(page, 9, INK_DIM,
               format_duration(span->start_ns - MIN(span->start_ns, iteration->start_ns)).text);
    page_right(page, 9,
               is_wait                                       ? INK_DIM
               : ns >= trace_info(trace)->stall_threshold_ns ? INK_BAD
                                                             : INK_PLAIN,
               format_duration(ns).text);
    put_track(page, entry, iteration->busy_ns);
    const int indent = tree_column(page, span->depth);
    page_tab(page, indent);
    page_put(page, is_phase ? phase_ink(span->phase) : INK_PLAIN, "%s", label);
    if (remark)
        page_phrase(page, indent + 2, " · ", INK_DIM, "%s", remark);
    page_end_line(page);
}

static void print_hidden(struct page *page, const struct outline_span *parent) {
    if (!parent->hidden_children)
        return;
    page_tab(page, 9);
    page_right(page, 9, INK_PLAIN, format_duration(parent->hidden_ns).text);
    page_tab(page, tree_column(page, parent->span.depth + 1));
    page_put(page, INK_DIM, "… %s not shown", format_count(parent->hidden_children).text);
    page_end_line(page);
}

static void print_tree(struct page *page, struct trace *trace, int64_t loop,
                       const struct iteration *iteration, const GArray *spans) {
    const struct outline_span *open[STATE_MAX_DEPTH + 1];
    size_t open_count = 0;
    page_put(page, INK_HEADING, "    AFTER     TOOK");
    page_tab(page, tree_column(page, 0));
    page_put(page, INK_HEADING, "WHAT RAN");
    page_end_line(page);
    for (guint i = 0; i < spans->len; i++) {
        const struct outline_span *entry = &g_array_index(spans, struct outline_span, i);
        while (open_count && open[open_count - 1]->span.depth >= entry->span.depth)
            print_hidden(page, open[--open_count]);
        print_span(page, trace, loop, iteration, entry);
        open[open_count++] = entry;
    }
    while (open_count)
        print_hidden(page, open[--open_count]);
}

static void print_stalls(struct page *page, const struct findings *findings, int64_t loop,
                         const struct iteration *iteration) {
    const struct stall_filter filter = {.loop = loop,
                                        .from_ns = iteration->start_ns,
                                        .to_ns = iteration->end_ns,
                                        .with_startup = true};
    g_autoptr(GArray) stalls = trace_stalls(findings->trace, filter);
    for (guint i = 0, shown = 0; i < stalls->len && shown < findings_limit(findings, MAX_STALLS);
         i++) {
        const struct stall *stall = &g_array_index(stalls, struct stall, i);
        if (stall->iteration != iteration->number)
            continue;
        print_stall_in_full(page, findings, stall);
        shown++;
    }
}

static json_t *span_json(struct trace *trace, int64_t loop, const struct outline_span *entry) {
    const struct span *span = &entry->span;
    g_autofree char *label = span_label(trace, loop, span);
    g_autofree char *remark = span_remark(span);
    return json_pack("{ss si ss so so so so so}", "type", span_type_name(span->type), "depth",
                     span->depth, "phase", phase_name(span->phase), "name", json_any_text(label),
                     "remark", json_any_text(remark), "start_ns", json_count(span->start_ns),
                     "duration_ns", json_count(span->end_ns - span->start_ns), "hidden_children",
                     json_count(entry->hidden_children));
}

static void print_json(FILE *out, struct trace *trace, int64_t loop,
                       const struct iteration *iteration, const GArray *spans) {
    fprintf(out, "{\"format\": %d", JSON_FORMAT);
    print_member(out, "loop", json_integer(loop));
    print_member(out, "iteration", json_count(iteration->number));
    print_member(out, "start_ns", json_count(iteration->start_ns));
    print_member(out, "end_ns", json_count(iteration->end_ns));
    print_member(out, "busy_ns", json_count(iteration->busy_ns));
    print_member(out, "waiting_ns", json_count(iteration->waiting_ns));
    print_member(out, "callbacks", json_count(iteration->callbacks));
    fputs(",\n \"spans\": [", out);
    for (guint i = 0; i < spans->len; i++)
        print_element(out, i,
                      span_json(trace, loop, &g_array_index(spans, struct outline_span, i)));
    fputs("]}\n", out);
}

int print_iteration(struct page *page, const struct findings *findings, uint64_t number, bool json,
                    struct error *err) {
    if (!findings->loops->len)
        return error_set(err, "there is no iteration to show: no event loop was traced");
    struct trace *trace = findings->trace;
    const struct loop *loop = choose_loop(findings, number);
    struct iteration iteration;
    if (!number || !trace_iteration(trace, loop->id, number, &iteration))
        return explain_absence(findings, loop, number, err);
    g_autoptr(GArray) spans =
        outline_iteration(trace, loop->id, number, findings_limit(findings, MAX_SPANS));
    if (json) {
        print_json(page->out, trace, loop->id, &iteration, spans);
        return 0;
    }
    print_verdict(page, findings);
    print_caveats(page, findings);
    page_gap(page);
    print_header(page, trace, loop, &iteration);
    if (spans->len)
        print_tree(page, trace, loop->id, &iteration, spans);
    else
        page_prose(page, 0, INK_WARNING, "The trace holds only the sums of this iteration.");
    print_stalls(page, findings, loop->id, &iteration);
    return 0;
}
