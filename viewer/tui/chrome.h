// The lines around a screen: its tabs, the loop's summary, and the keys or a prompt.
#pragma once

#include "viewer/tui/view.h"

// A part of the first or last line that a click turns into a command.
struct button {
    struct area area;
    struct command command;
};

// `buttons` collects struct button. With SCREEN_TOP as the tab, there are no tabs.
void draw_tabs(struct canvas *canvas, const struct model *model, enum screen tab, GArray *buttons);
void draw_loop_summary(struct canvas *canvas, const struct model *model);
// With `searching`, n and N go to matches.
void draw_hints(struct canvas *canvas, const struct model *model, const struct hint *hints,
                bool searching, GArray *buttons);
void draw_prompt(struct canvas *canvas, const char *question, const char *answer);
