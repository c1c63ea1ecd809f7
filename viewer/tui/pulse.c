#include "viewer/tui/pulse.h"

// Figures cover between one and two periods.
constexpr uint64_t PERIOD_NS = 5 * NS_PER_S;
constexpr uint64_t ENDED_STAYS_NS = 10 * NS_PER_S;

struct history {
    struct loop_figures older, newer;
};

static struct history *history_of(const struct pulses *pulses, const struct loop *loop) {
    return pulses->live ? g_hash_table_lookup(pulses->histories, GSIZE_TO_POINTER(loop->id))
                        : nullptr;
}

void pulses_figures(const struct pulses *pulses, struct trace *trace, const struct loop *loop,
                    struct loop_figures *figures) {
    const struct history *history = history_of(pulses, loop);
    loop_figures_read(figures, trace, loop);
    if (history)
        loop_figures_subtract(figures, &history->older);
}

// A young loop's own start will do for the earlier moment.
static void remember(struct pulses *pulses, const struct loop *loop,
                     const struct loop_figures *now) {
    struct history *history = history_of(pulses, loop);
    if (!history && now->elapsed_ns >= 2 * PERIOD_NS && !loop->ended) {
        history = g_new(struct history, 1);
        history->older = history->newer = *now;
        g_hash_table_insert(pulses->histories, GSIZE_TO_POINTER(loop->id), history);
    } else if (!history && !loop->ended) {
        g_hash_table_insert(pulses->histories, GSIZE_TO_POINTER(loop->id),
                            g_new0(struct history, 1));
    } else if (history && now->elapsed_ns - history->newer.elapsed_ns >= PERIOD_NS) {
        history->older = history->newer;
        history->newer = *now;
    }
}

static struct pulse read_pulse(struct pulses *pulses, struct trace *trace,
                               const struct loop *loop) {
    g_autofree struct loop_figures *figures = g_new(struct loop_figures, 1);
    loop_figures_read(figures, trace, loop);
    if (pulses->live)
        remember(pulses, loop, figures);
    if (history_of(pulses, loop))
        loop_figures_subtract(figures, &history_of(pulses, loop)->older);
    const struct histogram *busy = &figures->histograms[METRIC_ITERATION];
    struct pulse pulse = {.loop = loop->id,
                          .elapsed_ns = figures->elapsed_ns,
                          .busy_ns = MIN(figures->totals.busy_ns, figures->elapsed_ns),
                          .iterations = figures->iterations,
                          .median_ns = histogram_percentile_ns(busy, 50),
                          .p99_ns = histogram_percentile_ns(busy, 99),
                          .max_ns = busy->max_ns};
    memcpy(pulse.phase_ns, figures->totals.phase_ns, sizeof pulse.phase_ns);
    g_autoptr(GArray) stalls =
        trace_stalls(trace, (struct stall_filter){.loop = loop->id, .latest = 1});
    pulse.has_stall = stalls->len > 0;
    if (pulse.has_stall)
        pulse.stall = g_array_index(stalls, struct stall, 0);
    return pulse;
}

bool pulses_work(struct pulses *pulses, const struct model *model, uint64_t deadline_ns) {
    if (!pulses->histories)
        pulses->histories = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    if (pulses->edition != model->edition || pulses->live != model_is_live(model)) {
        g_clear_pointer(&pulses->next, g_array_unref);
        *pulses = (struct pulses){pulses->shown,
                                  g_array_new(FALSE, FALSE, sizeof(struct pulse)),
                                  pulses->histories,
                                  model->edition,
                                  0,
                                  model_is_live(model)};
    }
    size_t count;
    const struct loop *loops = trace_loops(model->trace, &count);
    const uint64_t now_ns = trace_info(model->trace)->end_ns;
    for (; pulses->next && pulses->next_loop < count; pulses->next_loop++) {
        const struct loop *loop = &loops[pulses->next_loop];
        if (pulses->live && loop->ended && now_ns - loop->end_ns > ENDED_STAYS_NS) {
            g_hash_table_remove(pulses->histories, GSIZE_TO_POINTER(loop->id));
            continue;
        }
        if (monotonic_ns() >= deadline_ns)
            return true;
        const struct pulse pulse = read_pulse(pulses, model->trace, loop);
        g_array_append_val(pulses->next, pulse);
    }
    if (pulses->next) {
        g_clear_pointer(&pulses->shown, g_array_unref);
        pulses->shown = g_steal_pointer(&pulses->next);
    }
    return false;
}

void pulses_clear(struct pulses *pulses) {
    g_clear_pointer(&pulses->shown, g_array_unref);
    g_clear_pointer(&pulses->next, g_array_unref);
    g_clear_pointer(&pulses->histories, g_hash_table_unref);
}
