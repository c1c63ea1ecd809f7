// The loop that ties the viewer to a terminal. Long reads go on in slices between keys, so no
// key waits for one.
#include "viewer/tui/tui.h"

#include "common/units.h"
#include "viewer/tui/app.h"
#include "viewer/tui/tty.h"

#include <glib.h>

constexpr uint64_t SLICE_NS = 3 * NS_PER_MS;
constexpr uint64_t KEY_SLICE_NS = 5 * NS_PER_MS;
constexpr uint64_t FIRST_SLICE_NS = 20 * NS_PER_MS;
constexpr uint64_t PROGRESS_NS =
    60 * NS_PER_MS; // Between two pictures of a read that is under way.
constexpr uint64_t MIN_REFRESH_NS = 200 * NS_PER_MS; // Between two looks at the file.

// Following a growing file takes at most about a tenth of a core.
enum { REFRESH_REST = 10 };

struct pace {
    uint64_t slice_ns;
    uint64_t next_picture_ns; // Of a read that is under way.
    uint64_t next_refresh_ns, refresh_began_ns;
    bool stale;   // The terminal does not show what the viewer has.
    bool reading; // The viewer has more to read.
};

static void work_and_show(struct app *app, struct pace *pace) {
    struct canvas *canvas = tty_canvas();
    pace->reading = app_work(app, canvas->width, canvas->height, monotonic_ns() + pace->slice_ns);
    pace->slice_ns = SLICE_NS;
    if (!pace->reading || monotonic_ns() >= pace->next_picture_ns) {
        app_draw(app, canvas);
        tty_show(canvas);
        pace->next_picture_ns = monotonic_ns() + PROGRESS_NS;
    }
    canvas_close(canvas);
    pace->stale = pace->reading;
    if (!pace->reading && pace->refresh_began_ns) {
        const uint64_t took_ns = monotonic_ns() - pace->refresh_began_ns;
        pace->next_refresh_ns = MAX(pace->next_refresh_ns, monotonic_ns() + took_ns * REFRESH_REST);
        pace->refresh_began_ns = 0;
    }
}

// The old picture stays until the new one is whole, so that a live screen does not flicker.
static void refresh(struct app *app, struct pace *pace) {
    const uint64_t now_ns = monotonic_ns();
    if (pace->reading || now_ns < pace->next_refresh_ns)
        return;
    pace->next_refresh_ns = now_ns + MIN_REFRESH_NS;
    if (!app_refresh(app, (uint64_t)g_get_real_time() * NS_PER_US))
        return;
    pace->stale = true;
    pace->refresh_began_ns = now_ns;
    pace->next_picture_ns = UINT64_MAX;
}

static void converse(struct app *app) {
    struct pace pace = {.slice_ns = FIRST_SLICE_NS, .stale = true};
    for (;;) {
        if (pace.stale)
            work_and_show(app, &pace);
        struct input input;
        const enum tty_event event =
            tty_read(pace.reading ? 0 : (int)(MIN_REFRESH_NS / NS_PER_MS), &input);
        if (event == TTY_GONE || (event == TTY_INPUT && !app_press(app, input)))
            return;
        if (event == TTY_TIMEOUT) {
            refresh(app, &pace);
        } else {
            pace.stale = true;
            pace.slice_ns = KEY_SLICE_NS;
            pace.next_picture_ns = pace.refresh_began_ns = 0;
        }
    }
}

int tui_run(const char *path, const struct tui_options *options, struct error *err) {
    struct app *app = app_open(path, options, err);
    if (!app)
        return -1;
    struct error cause;
    const int result = tty_open(&cause);
    if (result == 0) {
        converse(app);
        tty_close();
    } else {
        g_autofree char *quoted =
            g_regex_match_simple("^[\\w./-]+$", path, 0, 0) ? g_strdup(path) : g_shell_quote(path);
        error_set(err, "%s.\nFor plain text, run: uvtrace report %s", cause.text, quoted);
    }
    app_close(app);
    return result;
}
