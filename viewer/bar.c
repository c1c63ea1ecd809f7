#include "viewer/bar.h"

#include "schemas/names.h"
#include "viewer/scan.h"

#include <math.h>

// Lays time end to end over a bar whose whole length is known.
struct builder {
    struct bar *bar;
    double slot_ns, used_ns, fill_ns[FILL_COUNT];
    uint32_t slot;
    uint64_t total_ns;
};

const char *phase_letter(enum phase phase) {
    static const char *const letters[PHASE_COUNT] = {
        [PHASE_TIMERS] = "T",  [PHASE_PENDING] = "D",   [PHASE_IDLE] = "I",
        [PHASE_PREPARE] = "R", [PHASE_POLL] = "P",      [PHASE_CHECK] = "C",
        [PHASE_CLOSING] = "X", [PHASE_OUTSIDE] = "O",   [PHASE_STARTUP] = "S",
        [PHASE_TASK] = "T",    [PHASE_ANIMATION] = "A", [PHASE_STYLE] = "S",
        [PHASE_LAYOUT] = "L",  [PHASE_PAINT] = "P",
    };
    return phase < PHASE_COUNT ? letters[phase] : "?";
}

const char *fill_glyph(enum fill fill) {
    static const char *const glyphs[FILL_COUNT] = {"█", "▓", "▒", "░"};
    return glyphs[fill % FILL_COUNT];
}

enum fill fill_of_queue(enum queue queue) {
    return queue == QUEUE_NEXTTICK    ? FILL_NEXTTICK
           : queue == QUEUE_MICROTASK ? FILL_MICROTASK
                                      : FILL_CALLBACK;
}

static struct builder start_bar(struct bar *bar, uint64_t busy_ns) {
    *bar = (struct bar){.busy_ns = busy_ns};
    return (struct builder){.bar = bar, .slot_ns = (double)busy_ns / BAR_SLOTS};
}

static void add_run(struct bar *bar, enum phase phase, uint64_t ns) {
    if (bar->run_count == 0 ||
        (bar->runs[bar->run_count - 1].phase != phase && bar->run_count < BAR_MAX_RUNS))
        bar->runs[bar->run_count++].phase = phase;
    bar->runs[bar->run_count - 1].busy_ns += ns;
}

static void add_fill(struct builder *builder, enum fill fill, uint64_t ns) {
    builder->total_ns += ns;
    for (double left_ns = (double)ns; left_ns > 0 && builder->slot < BAR_SLOTS;) {
        const double room_ns = builder->slot_ns - builder->used_ns;
        const double taken_ns = MIN(left_ns, room_ns);
        uint8_t *main_fill = &builder->bar->slots[builder->slot];
        builder->fill_ns[fill] += taken_ns;
        builder->used_ns += taken_ns;
        if (builder->fill_ns[fill] > builder->fill_ns[*main_fill])
            *main_fill = (uint8_t)fill;
        if (left_ns >= room_ns) {
            builder->slot++;
            builder->used_ns = 0;
            memset(builder->fill_ns, 0, sizeof builder->fill_ns);
        }
        left_ns -= taken_ns;
    }
}

// Sums do not say which phase a drain was in, so each phase gets the iteration's mix of queues.
static void add_summed_phase(struct builder *builder, const struct iteration *iteration,
                             enum phase phase) {
    if (!iteration->phase_ns[phase] || !iteration->busy_ns)
        return;
    add_run(builder->bar, phase, iteration->phase_ns[phase]);
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
        const double share =
            fmin((double)iteration->queue_ns[queue] / (double)iteration->busy_ns, 1);
        const uint64_t phase_ns = MIN(iteration->phase_ns[phase], iteration->busy_ns);
        add_fill(builder, fill_of_queue(queue), (uint64_t)(share * (double)phase_ns));
    }
}

void bar_from_sums(struct bar *bar, const struct iteration *iteration, enum phase_order order) {
    struct builder builder = start_bar(bar, iteration->busy_ns);
    size_t count = 0;
    const enum phase *phases = phases_in_order(order, &count);
    add_summed_phase(&builder, iteration, PHASE_STARTUP);
    for (size_t i = 0; i < count; i++)
        add_summed_phase(&builder, iteration, phases[i]);
    add_summed_phase(&builder, iteration, PHASE_OUTSIDE);
}

void bar_from_detail(struct bar *bar, struct trace *trace, const struct loop *loop,
                     const struct iteration *iteration) {
    struct builder builder = start_bar(bar, iteration->busy_ns);
    struct scan *scan = scan_open(
        trace, loop->id, scan_iterations(iteration->number, iteration->number), SCAN_SLICE);
    const struct scan_item *item = nullptr;
    while (scan_chunks_read(scan) <= BAR_MAX_CHUNKS && (item = scan_next(scan))) {
        const struct scan_slice *slice = &item->slice;
        if (slice->activity == ACTIVITY_WAITING)
            continue;
        add_run(bar, slice->phase, slice->end_ns - slice->start_ns);
        add_fill(&builder, slice->in_gc ? FILL_GC : fill_of_queue(slice->queue),
                 slice->end_ns - slice->start_ns);
    }
    scan_close(scan);
    if (builder.total_ns < iteration->busy_ns - iteration->busy_ns / BAR_SLOTS)
        bar_from_sums(bar, iteration, loop->order);
}

static enum fill main_fill_between(const struct bar *bar, double from_ns, double to_ns) {
    const double slots_per_ns = BAR_SLOTS / (double)bar->busy_ns;
    const int first = (int)fmin(from_ns * slots_per_ns, BAR_SLOTS - 1);
    const int last = (int)fmin(to_ns * slots_per_ns, BAR_SLOTS - 1);
    int counts[FILL_COUNT] = {};
    enum fill most = (enum fill)bar->slots[first];
    for (int slot = first; slot < last; slot++) {
        if (++counts[bar->slots[slot]] > counts[most])
            most = (enum fill)bar->slots[slot];
    }
    return most;
}

// A phase too short for a column still gets its letter if it holds 1% of the iteration.
static int share_out_columns(const struct bar *bar, int columns, uint64_t full_ns, int *widths) {
    int total = 0;
    uint32_t widest = 0;
    for (uint32_t i = 0; i < bar->run_count; i++) {
        const double exact = (double)bar->runs[i].busy_ns * columns / (double)full_ns;
        const bool visible = bar->runs[i].busy_ns >= bar->busy_ns / 100;
        widths[i] = MAX((int)lround(fmin(exact, columns)), visible);
        total += widths[i];
        widest = widths[i] > widths[widest] ? i : widest;
    }
    if (total > columns)
        widths[widest] = MAX(widths[widest] - (total - columns), 1);
    return MIN(total, columns);
}

int bar_draw(struct canvas *canvas, int x, int y, int columns, const struct bar *bar,
             uint64_t full_ns, struct legend *legend) {
    if (columns <= 0 || !bar->busy_ns)
        return 0;
    int widths[BAR_MAX_RUNS] = {}, drawn = 0;
    const int total = share_out_columns(bar, columns, MAX(full_ns, bar->busy_ns), widths);
    struct legend unused = {};
    legend = legend ? legend : &unused;
    double start_ns = 0;
    for (uint32_t i = 0; i < bar->run_count; start_ns += (double)bar->runs[i++].busy_ns) {
        const enum phase phase = bar->runs[i].phase;
        for (int column = 0; column < widths[i] && drawn < total; column++, drawn++) {
            const double column_ns = (double)bar->runs[i].busy_ns / widths[i];
            const double from_ns = start_ns + column * column_ns;
            const enum fill fill = main_fill_between(bar, from_ns, from_ns + column_ns);
            canvas_text(canvas, x + drawn, y, 1, phase_ink(phase),
                        column ? fill_glyph(fill) : phase_letter(phase));
            legend->phases |= 1U << phase;
            legend->fills |= column ? 1U << fill : 0;
        }
    }
    return drawn;
}

char *legend_text(struct legend legend) {
    static const char *const fills[FILL_COUNT] = {"callback", "nextTick", "microtask", "GC"};
    GString *text = g_string_new(nullptr);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (legend.phases >> phase & 1)
            g_string_append_printf(text, "%s %s  ", phase_letter(phase), phase_name(phase));
    }
    for (enum fill fill = 0; fill < FILL_COUNT; fill++) {
        if (legend.fills >> fill & 1)
            g_string_append_printf(text, "%s %s  ", fill_glyph(fill), fills[fill]);
    }
    return g_strchomp(g_string_free(text, FALSE));
}

int meter_draw(struct canvas *canvas, int x, int y, int columns, enum ink ink, uint64_t part,
               uint64_t whole) {
    static const char *const tips[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    if (!part || !whole || columns <= 0)
        return 0;
    const int eighths = MAX((int)lround(fmin((double)part / (double)whole, 1) * columns * 8), 1);
    canvas_fill(canvas, x, y, eighths / 8, ink, "█");
    return eighths / 8 + canvas_text(canvas, x + eighths / 8, y, 1, ink, tips[eighths % 8]);
}
