#pragma once

#include "cli/verb.h"

#include <stdio.h>

#define UVTRACE_PURPOSE "Find what blocks a Node.js or libuv event loop."

void print_overview(FILE *out);
void print_verb_help(const struct verb *verb);

// "-o, --output FILE", for g_free.
char *flag_synopsis(const struct flag *flag);
