// The man page and the shells' completions, printed from the same verbs as --help.
#pragma once

#include "cli/verb.h"

void print_man_page();
void print_bash_completion();
void print_zsh_completion();
void print_fish_completion();

// Every verb that is not hidden, by rank; ends with NULL. For g_free.
const struct verb **shown_verbs();

// The values that a flag takes, with spaces between, for g_free; NULL if they cannot be listed.
char *flag_choices(const struct flag *flag);
