// A decoder for the instruction forms that prologues hold. It refuses every other.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum flow { FLOW_NEXT, FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN };

struct instruction {
    uint8_t length;
    enum flow flow;
    uint8_t condition;     // Of a branch.
    uint8_t relative_at;   // Where it holds a distance from its own end; 0 if it has none.
    uint8_t relative_size; // 1 or 4.
};

// Reads no more than `size` bytes.
bool decode_instruction(const uint8_t *code, size_t size, struct instruction *instruction);
