#include "viewer/tui/axis.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { MIN_WINDOW_NS = 1000, MIN_TICK_COLUMNS = 10 };

constexpr uint64_t NS_PER_MINUTE = 60 * NS_PER_S;
constexpr uint64_t CLOCK_FROM_NS = 10 * NS_PER_MINUTE; // Later times read better as h:mm:ss.

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over) {
    return (uint64_t)((unsigned __int128)value * times / over);
}

struct window window_of(uint64_t from_ns, uint64_t to_ns) {
    from_ns = MIN(from_ns, (uint64_t)INT64_MAX - 1);
    return (struct window){from_ns, CLAMP(to_ns, from_ns + 1, (uint64_t)INT64_MAX)};
}

struct window window_around(uint64_t centre_ns, uint64_t length_ns, struct window bounds) {
    length_ns = MAX(length_ns, MIN_WINDOW_NS);
    if (length_ns >= window_ns(bounds))
        return bounds;
    const uint64_t wanted_ns = centre_ns - MIN(centre_ns, length_ns / 2);
    const uint64_t from_ns = CLAMP(wanted_ns, bounds.from_ns, bounds.to_ns - length_ns);
    return (struct window){from_ns, from_ns + length_ns};
}

bool window_act(struct window *window, enum action action, uint64_t anchor_ns,
                struct window bounds) {
    const uint64_t length_ns = window_ns(*window), step_ns = length_ns / 4;
    const uint64_t centre_ns = window->from_ns + length_ns / 2;
    if (anchor_ns < window->from_ns || anchor_ns > window->to_ns)
        anchor_ns = centre_ns;
    switch (action) {
    case ACTION_ZOOM_IN:
        *window = window_around(anchor_ns, length_ns / 2, bounds);
        return true;
    case ACTION_ZOOM_OUT:
        *window = window_around(anchor_ns, (length_ns + 1) * 2, bounds);
        return true;
    case ACTION_ZOOM_RESET:
        *window = bounds;
        return true;
    case ACTION_LEFT:
        *window = window_around(centre_ns - step_ns, length_ns, bounds);
        return true;
    case ACTION_RIGHT:
        *window = window_around(centre_ns + step_ns, length_ns, bounds);
        return true;
    default:
        return false;
    }
}

int axis_column(struct axis axis, uint64_t time_ns) {
    const uint64_t inside_ns = CLAMP(time_ns, axis.window.from_ns, axis.window.to_ns - 1);
    return (int)scale(inside_ns - axis.window.from_ns, (uint64_t)axis.columns,
                      window_ns(axis.window));
}

int axis_last_column(struct axis axis, uint64_t start_ns, uint64_t end_ns) {
    return axis_column(axis, end_ns > start_ns ? end_ns - 1 : start_ns);
}

uint64_t axis_time_ns(struct axis axis, int column) {
    return axis.window.from_ns +
           scale(window_ns(axis.window), (uint64_t)column, (uint64_t)axis.columns);
}

uint64_t axis_overlap_ns(struct axis axis, int column, uint64_t start_ns, uint64_t end_ns) {
    const uint64_t left_ns = axis_time_ns(axis, column), right_ns = axis_time_ns(axis, column + 1);
    const uint64_t from_ns = MAX(start_ns, left_ns), to_ns = MIN(end_ns, right_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

void window_wheel(struct window *window, struct axis axis, struct command command,
                  struct window bounds) {
    const int column = CLAMP(command.x - axis.x, 0, axis.columns - 1);
    const uint64_t old_ns = window_ns(axis.window), at_ns = axis_time_ns(axis, column);
    const uint64_t length_ns = command.action == ACTION_WHEEL_UP ? old_ns / 3 * 2 : old_ns / 2 * 3;
    const uint64_t left_ns = scale(length_ns, (uint64_t)column, (uint64_t)axis.columns);
    *window = window_around(at_ns - MIN(at_ns, left_ns) + length_ns / 2, length_ns, bounds);
}

void axis_fill(struct canvas *canvas, struct axis axis, int y, uint64_t start_ns, uint64_t end_ns,
               enum ink ink, const char *glyph) {
    if (!window_touches(axis.window, start_ns, end_ns))
        return;
    const int first = axis_column(axis, start_ns), last = axis_last_column(axis, start_ns, end_ns);
    canvas_fill(canvas, axis.x + first, y, last - first + 1, ink, glyph);
}

static struct figure format_clock(uint64_t time_ns, int decimals) {
    const uint64_t seconds = time_ns / NS_PER_S;
    struct figure out;
    const int length =
        snprintf(out.text, sizeof out.text, "%" PRIu64 ":%02d:%02d.%09d", seconds / 3600,
                 (int)(seconds / 60 % 60), (int)(seconds % 60), (int)(time_ns % NS_PER_S));
    out.text[length - 9 + (decimals ? decimals : -1)] = '\0';
    return out;
}

struct figure format_moment(uint64_t time_ns) {
    if (time_ns >= CLOCK_FROM_NS)
        return format_clock(time_ns, 3);
    struct figure out;
    snprintf(out.text, sizeof out.text, "%d.%03d s", (int)(time_ns / NS_PER_S),
             (int)(time_ns / NS_PER_MS % 1000));
    return out;
}

int parse_moment(const char *text, uint64_t *time_ns, struct error *err) {
    if (!strchr(text, ':'))
        return parse_duration(text, time_ns, err);
    if (!g_regex_match_simple("^(\\d{1,6}:){1,2}\\d{1,2}(\\.\\d+)?$", text, 0, 0))
        return error_set(err, "'%s' is not a time; write it like 12.4s or 1:02:03", text);
    g_auto(GStrv) parts = g_strsplit(text, ":", 0);
    double seconds = 0;
    for (char **part = parts; *part; part++)
        seconds = seconds * 60 + g_ascii_strtod(*part, nullptr);
    *time_ns = (uint64_t)(seconds * NS_PER_S);
    return 0;
}

// As many decimals as it takes to tell apart ticks that are `step_ns` apart.
static struct figure format_tick(uint64_t time_ns, uint64_t step_ns, uint64_t largest_ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    uint64_t unit_ns = 1;
    size_t unit = 0;
    for (; unit + 1 < G_N_ELEMENTS(units) && largest_ns >= 2000 * unit_ns; unit++)
        unit_ns *= 1000;
    int decimals = 0;
    for (uint64_t digit_ns = unit_ns; digit_ns > step_ns; digit_ns /= 10)
        decimals++;
    if (largest_ns >= CLOCK_FROM_NS)
        return format_clock(time_ns, decimals);
    struct figure out = {"0"};
    if (time_ns)
        snprintf(out.text, sizeof out.text, "%.*f %s", decimals, (double)time_ns / (double)unit_ns,
                 units[unit]);
    return out;
}

static uint64_t round_step_ns(uint64_t least_ns) {
    static const uint64_t clock_steps_s[] = {10,   20,   30,   60,   120,   300,  600,
                                             1200, 1800, 3600, 7200, 21600, 43200};
    static const uint64_t digits[] = {1, 2, 5};
    for (uint64_t power = 1; power <= NS_PER_S; power *= 10) {
        for (size_t i = 0; i < G_N_ELEMENTS(digits); i++) {
            if (digits[i] * power >= least_ns)
                return digits[i] * power;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(clock_steps_s); i++) {
        if (clock_steps_s[i] * NS_PER_S >= least_ns)
            return clock_steps_s[i] * NS_PER_S;
    }
    const uint64_t day_ns = 24 * 60 * NS_PER_MINUTE;
    return (least_ns / day_ns + 1) * day_ns;
}

// Far enough apart for the longest label.
static uint64_t tick_step_ns(struct axis axis, uint64_t largest_ns) {
    const uint64_t length_ns = window_ns(axis.window),
                   columns = (uint64_t)MAX(axis.columns, 2 * MIN_TICK_COLUMNS);
    const uint64_t step_ns = round_step_ns(scale(length_ns, MIN_TICK_COLUMNS, columns));
    const size_t width = strlen(format_tick(largest_ns, step_ns, largest_ns).text) + 3;
    return MAX(step_ns, round_step_ns(scale(length_ns, MIN(width, columns), columns)));
}

void axis_draw(struct canvas *canvas, struct axis axis, int y, uint64_t origin_ns) {
    canvas_fill(canvas, axis.x, y, axis.columns, INK_DIM, "─");
    const uint64_t from_ns = axis.window.from_ns - origin_ns, to_ns = axis.window.to_ns - origin_ns;
    const uint64_t step_ns = tick_step_ns(axis, to_ns);
    int free_column = 0;
    for (uint64_t tick_ns = (from_ns + step_ns - 1) / step_ns * step_ns; tick_ns < to_ns;
         tick_ns += step_ns) {
        const struct figure label = format_tick(tick_ns, step_ns, to_ns);
        const int column = axis_column(axis, origin_ns + tick_ns);
        const int width = (int)strlen(label.text) + 2;
        if (column < free_column || column + width - 1 > axis.columns)
            continue;
        canvas_printf(canvas, axis.x + column, y, width, INK_DIM, "┴%s ", label.text);
        free_column = column + width;
    }
}
