// A verb describes itself once; parsing, --help, the man page and completions all come from that.
#pragma once

#include "common/error.h"
#include "common/registry.h"

#include <stddef.h>
#include <stdint.h>

#define DEFAULT_TRACE "uvtrace.db"

enum { EXIT_CHECK_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_OWN_FAILURE = 125 };

// What a flag's `value` points at.
enum flag_type {
    FLAG_SWITCH,   // bool
    FLAG_TEXT,     // const char *
    FLAG_PATH,     // const char *
    FLAG_NUMBER,   // uint64_t
    FLAG_DURATION, // uint64_t, in ns
    FLAG_SIZE,     // uint64_t, in bytes
    FLAG_FEATURES, // uint32_t, a bit for each enum feature
};

struct flag {
    const char *name;
    char letter; // 0 for none.
    enum flag_type type;
    void *value;             // Left as it is if the flag is not given and has no `initial`.
    const char *placeholder; // "FILE"
    const char *help;
    const char *initial; // The default, as a user would type it.
};

// clang-format off
#define OUTPUT_FLAG(value) {"output", 'o', FLAG_PATH, value, "FILE", "the trace to write", DEFAULT_TRACE}
#define STALL_FLAG(value) {"stall", 0, FLAG_DURATION, value, "DUR", "the shortest stretch that counts as a stall", "50ms"}
#define MAX_SIZE_FLAG(value) {"max-size", 0, FLAG_SIZE, value, "SIZE", "the most that the trace may take on disk", "1G"}
#define WITHOUT_FLAG(value) {"without", 0, FLAG_FEATURES, value, "LIST", "features to leave off: v8, stacks, source, requests", nullptr}
// clang-format on

struct example {
    const char *command, *comment;
};

struct verb {
    const char *name;
    int rank;                       // Its place in the list of verbs.
    const char *operands;           // "[FILE]"
    const char *purpose;            // One sentence.
    const char *details;            // More for --help, or NULL.
    const struct example *examples; // Ends with {0}.
    const struct flag *flags;       // Ends with {0}; may be NULL.
    size_t min_operands, max_operands;
    // Its operands are a command: they end our flags, and our own failures exit with 125.
    bool runs_command;
    bool hidden;
    // Returns the exit status, or -1 with `err` filled. `operands` ends with NULL.
    int (*run)(char *const *operands, struct error *err);
};

#define REGISTER_VERB(verb) REGISTER(uvtrace_verbs, verb)

// Every verb, by rank; ends with NULL.
const struct verb *const *all_verbs();

// Prints "uvtrace: TEXT" on stderr, with any control characters in it spelled out.
void print_message(const char *text);
