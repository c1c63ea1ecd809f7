// Text from a traced program, made safe to show.
#pragma once

// A copy, for g_free, in which controls, invisible format characters and broken UTF-8 are spelled
// out as \xNN or \u{NNNN}. With `ascii`, so is everything past ASCII. NULL gives "".
char *text_escape(const char *text, bool ascii);

// Terminal columns that valid UTF-8 takes.
int text_columns(const char *text);
