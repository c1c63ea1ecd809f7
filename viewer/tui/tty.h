// The real terminal: cells go out and keys come in. A process has at most one.
#pragma once

#include "common/error.h"
#include "viewer/canvas.h"
#include "viewer/tui/input.h"

// Takes the terminal over. It is given back by tty_close, and by any signal that ends the process.
int tty_open(struct error *err);
void tty_close();

struct canvas *tty_canvas(); // Blank, and of the terminal's size; for canvas_close.
void tty_show(const struct canvas *canvas);

enum tty_event { TTY_TIMEOUT, TTY_INPUT, TTY_REDRAW, TTY_GONE };
enum tty_event tty_read(int timeout_ms, struct input *input);
