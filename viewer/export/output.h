// An output file that gets its name only once it is whole.
#pragma once

#include "common/error.h"

#include <stdio.h>

struct output {
    FILE *file;
    const char *name;
    char *path, *draft; // NULL for a stream, which is written directly.
};

// `name` is NULL or "-" for the standard output. It refuses to write over `input` or any database.
int output_open(struct output *output, const char *name, const char *input, struct error *err);
// Without `keep`, or on failure, what had that name stays. `err` is set only if writing failed.
int output_close(struct output *output, bool keep, struct error *err);
