// A verb's command line into its flags' values.
#pragma once

#include "cli/verb.h"

// `arguments` starts with the verb's name. Returns the operands, or NULL with `err` filled.
char *const *parse_flags(const struct verb *verb, int count, char **arguments, bool *wants_help,
                         struct error *err);
