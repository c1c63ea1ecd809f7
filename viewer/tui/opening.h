// Where the viewer opens.
#pragma once

#include "viewer/tui/model.h"
#include "viewer/tui/tui.h"

// Chooses the loop and selects the moment that the options ask for.
int model_open_at(struct model *model, const struct tui_options *options, struct error *err);
