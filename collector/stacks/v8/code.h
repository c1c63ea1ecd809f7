// The machine code that V8 has generated for JavaScript functions, found by address.
#pragma once

#include "collector/stacks/v8/heap.h"

enum code_tier { TIER_OTHER, TIER_BASELINE, TIER_OPTIMISED };

struct code {
    uint64_t start, size; // Of its instructions.
    tagged object;
    enum code_tier tier;
    tagged bytecode; // That baseline code stands for.
    tagged shared;   // That optimised code was made for; 0 if it does not say.
};

// `start` and `size` are the isolate's code range, and `builtins` the part that holds no objects.
struct code_map;
struct code_map *code_map_open(const struct heap *heap, uint64_t start, uint64_t size,
                               uint64_t builtins_start, uint64_t builtins_size);
void code_map_close(struct code_map *map);
void code_map_forget(struct code_map *map); // After a full collection, which moves and frees code.

bool code_map_covers(const struct code_map *map, uint64_t pc); // Whether it may be generated code.
// NULL for any but a function's code. It lasts until code_map_forget().
const struct code *code_map_find(struct code_map *map, uint64_t pc);
