// A trace with notes, as a tree of what ran in which order, and why.
#pragma once

#include "schemas/notes.h"
#include "viewer/trace.h"

#include <stdio.h>
#include <sys/types.h>

// Reads the program's own files. The strings that it hands out last until the tree is printed.
struct place_finder {
    // Through the script's source map, if it has one.
    struct code_place (*in_script)(void *context, const struct code_place *generated);
    // False if the code at that offset is not the program's, or cannot be named.
    bool (*in_module)(void *context, const char *module, uint64_t offset, struct code_place *place);
    void *context;
};

struct explain_options {
    bool all;           // With empty phases and Node's own housekeeping.
    uint64_t row_limit; // Past so many steps of one loop, only the last few are kept.
    pid_t launcher;     // The parent of the command,
    int wait_status;    // and how the command ended.
    struct place_finder finder;
};

// Failures are kept for trace_check().
void print_explanation(struct trace *trace, const struct explain_options *options, FILE *out);
