// From an offset in bytecode or an address in generated code to frames with source positions.
#pragma once

#include "collector/stacks/v8/code.h"
#include "collector/stacks/v8/function.h"

struct places;
struct places *places_open(const struct heap *heap);
void places_close(struct places *places);
void places_forget(struct places *places); // After a full collection, which moves what they key on.
size_t places_count(const struct places *places);

// Each result lasts until places_forget(), and is NULL if the heap does not hold what it should.
// `offset` is from the first bytecode: -1 on entry to the function.
struct js_frame *place_in_bytecode(struct places *places, tagged shared, tagged bytecode,
                                   int32_t offset);
// Reads nothing, so the offset must be known to be good. NULL also for a place not met before.
struct js_frame *place_seen_in_bytecode(const struct places *places, tagged bytecode,
                                        int32_t offset);
// Likewise, for a pc in generated code.
struct js_frame *place_seen_in_code(const struct places *places, uint64_t pc);
struct js_frame *place_in_baseline(struct places *places, tagged shared, const struct code *code,
                                   uint64_t pc);
// The innermost of a chain of inlined frames.
struct js_frame *place_in_optimised(struct places *places, tagged shared, const struct code *code,
                                    uint64_t pc);
struct js_frame *place_without_position(struct places *places, tagged shared);

// The function that a BytecodeArray has been seen to belong to, or 0.
tagged places_owner_of_bytecode(const struct places *places, tagged bytecode);
