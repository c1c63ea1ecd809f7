// Reads the name of the function that a call in JavaScript source names.
#pragma once

#include "collector/sources/text_cursor.h"

// `cursor` is where V8 places a call in `text`. For g_free; NULL if no plain name is called there.
char *callee_at(const char *text, const struct text_cursor *cursor);
