// The viewer without a terminal: keys go in, and cells come out.
#pragma once

#include "viewer/canvas.h"
#include "viewer/tui/input.h"
#include "viewer/tui/tui.h"

struct app;
struct app *app_open(const char *path, const struct tui_options *options, struct error *err);
void app_close(struct app *app); // Accepts NULL.

// Reads what a screen of that size needs, and stops soon after the deadline (monotonic_ns). Call
// it after anything else here and before app_draw. True if there is more to read.
bool app_work(struct app *app, int width, int height, uint64_t deadline_ns);
void app_draw(struct app *app, struct canvas *canvas);
bool app_press(struct app *app, struct input input); // False if the user has quit.
// Takes in what has been written to the file since. True if the screen may look different.
bool app_refresh(struct app *app, uint64_t unix_now_ns);
