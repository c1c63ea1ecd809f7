// Where code lies in a traced process, at one moment.
#pragma once

#include "collector/symbols/cache.h"

struct code_module {
    struct elf_file *file;
    uint64_t bias;
    enum native_owner owner;
    bool is_program;
    bool is_copy;       // V8 maps its builtins a second time, next to the code that it generates.
    GHashTable *frames; // What native_describe() has found, by pc.
};

struct code_range {
    uint64_t start, end, offset, inode;
    struct code_module *module; // NULL for generated code.
};

struct layout {
    GArray *ranges;     // Of struct code_range, in order.
    GPtrArray *modules; // Of struct code_module.
};

void layout_init(struct layout *layout);
void layout_clear(struct layout *layout);

// Reads the map of the process whose folder in /proc is `folder`. Returns 1 if its modules have
// changed, 0 if not, and -1, with errno set and the layout as it was, if it cannot be read.
int layout_read(struct layout *layout, struct symbols *symbols, pid_t pid, int folder);

const struct code_range *layout_range_at(const struct layout *layout, uint64_t address);
