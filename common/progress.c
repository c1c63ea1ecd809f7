#include "common/progress.h"

#include "common/units.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 500, REDRAW_MS = 100, BAR_COLUMNS = 30, MARKER_COLUMNS = 4 };

// A background job that drew would write over whatever the user is doing.
static bool can_draw() {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp()) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

struct progress progress_begin(const char *label) {
    const uint64_t first_draw_ns = monotonic_ns() + FIRST_DRAW_MS * NS_PER_MS;
    return (struct progress){label, can_draw() ? first_draw_ns : UINT64_MAX};
}

// A line that wrapped could not be drawn over.
static int usable_columns() {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

static void draw(struct progress *progress, uint64_t done, uint64_t total) {
    char bar[BAR_COLUMNS + 1] = "", percent[16] = "", line[128];
    memset(bar, '-', BAR_COLUMNS);
    if (total) {
        const double share = done < total ? (double)done / (double)total : 1;
        memset(bar, '#', (size_t)(share * BAR_COLUMNS));
        snprintf(percent, sizeof percent, " %3d%%", (int)(share * 100));
    } else {
        memset(bar + progress->draws % (BAR_COLUMNS - MARKER_COLUMNS + 1), '#', MARKER_COLUMNS);
    }
    snprintf(line, sizeof line, "%s [%s]%s", progress->label, bar, percent);
    fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
    progress->draws++;
    progress->visible = true;
}

bool progress_can_show(const struct progress *progress) {
    return progress && progress->next_draw_ns != UINT64_MAX;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total) {
    if (!progress_can_show(progress))
        return;
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < progress->next_draw_ns)
        return;
    progress->next_draw_ns = now_ns + REDRAW_MS * NS_PER_MS;
    draw(progress, done, total);
}

void progress_clear(struct progress *progress) {
    if (!progress || !progress->visible)
        return;
    fputs("\r\033[K", stderr);
    progress->visible = false;
}
