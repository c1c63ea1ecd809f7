// The machine code that V8 has generated for JavaScript functions, found by address.
#pragma once

#include "collector/stacks/v8/heap.h"
#include "schemas/ring_sampling.h"

enum code_tier { TIER_OTHER, TIER_BASELINE, TIER_MAGLEV, TIER_TURBOFAN };

struct code {
    uint64_t start, size; // Of its instructions.
    tagged object;
    enum code_tier tier;
    tagged bytecode; // That baseline code stands for.
    tagged shared;   // That optimised code was made for; 0 if it does not say.
};

struct code_map;
struct code_map *code_map_open(const struct heap *heap, const struct ring_isolate *isolate);
void code_map_close(struct code_map *map);
void code_map_forget(struct code_map *map); // After a full collection, which moves and frees code.

bool code_map_is_builtin(const struct code_map *map, uint64_t pc);
bool code_map_covers(const struct code_map *map, uint64_t pc); // Whether it may be generated code.
// NULL for any but a function's code. It lasts until code_map_forget().
const struct code *code_map_find(struct code_map *map, uint64_t pc);
