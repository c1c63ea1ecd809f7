#include "tracer/x86_64/decode.h"

#include <string.h>

enum { MAX_INSTRUCTION_BYTES = 15, REFUSED = -1 };

struct form {
    bool has_modrm;
    int immediate_bytes; // Or REFUSED.
};

static struct form one_byte_form(uint8_t opcode, uint8_t modrm, bool wide, bool narrow) {
    const int full = narrow && !wide ? 2 : 4, extension = modrm >> 3 & 7;
    if (opcode < 0x40 && (opcode & 7) < 4) // add, or, adc, sbb, and, sub, xor, cmp
        return (struct form){true, 0};
    if (opcode < 0x40 && (opcode & 7) < 6) // The same, of the accumulator and a constant.
        return (struct form){false, opcode & 1 ? full : 1};
    switch (opcode) {
    case 0x50 ... 0x5f: // push, pop
    case 0x90:          // nop
        return (struct form){false, 0};
    case 0x63:          // movsxd
    case 0x84 ... 0x8b: // test, xchg, mov
        return (struct form){true, 0};
    case 0x8d: // lea
        return (struct form){true, modrm >> 6 == 3 ? REFUSED : 0};
    case 0x6a: // push
    case 0xa8: // test
        return (struct form){false, 1};
    case 0x80: // Arithmetic with a constant.
    case 0x83:
    case 0xc1: // Shifts.
        return (struct form){true, 1};
    case 0x81:
        return (struct form){true, full};
    case 0xb8 ... 0xbf: // mov
        return (struct form){false, wide ? 8 : full};
    case 0xc6: // mov
    case 0xf6: // test
        return (struct form){true, extension == 0 ? 1 : REFUSED};
    case 0xc7:
    case 0xf7:
        return (struct form){true, extension == 0 ? full : REFUSED};
    case 0xff: // push
        return (struct form){true, extension == 6 ? 0 : REFUSED};
    default:
        return (struct form){false, REFUSED};
    }
}

static struct form two_byte_form(uint8_t opcode, bool narrow) {
    switch (opcode) {
    case 0x10: // movups, unpcklps, movaps, xorps
    case 0x11:
    case 0x14:
    case 0x28:
    case 0x29:
    case 0x57:
    case 0x1f:          // nop
    case 0x40 ... 0x4f: // cmov
    case 0x90 ... 0x9f: // set
    case 0xb6:          // movzx, movsx
    case 0xb7:
    case 0xbe:
    case 0xbf:
        return (struct form){true, 0};
    case 0x16: // movlhps
        return (struct form){true, narrow ? REFUSED : 0};
    case 0x6c: // punpcklqdq, movq, movdqa, pxor
    case 0x6e:
    case 0x6f:
    case 0xef:
        return (struct form){true, narrow ? 0 : REFUSED};
    default:
        return (struct form){false, REFUSED};
    }
}

// Returns the place after the ModRM byte at `at` and all that it calls for.
static uint8_t skip_address(const uint8_t *code, uint8_t at, struct instruction *instruction) {
    const uint8_t mode = code[at] >> 6, base = code[at] & 7;
    at++;
    if (mode == 3)
        return at;
    if (mode == 0 && base == 5) {
        instruction->relative_at = at;
        instruction->relative_size = 4;
        return at + 4;
    }
    if (base == 4 && (code[at++] & 7) == 5 && mode == 0)
        return at + 4;
    return (uint8_t)(at + (mode == 1 ? 1 : mode == 2 ? 4 : 0));
}

// Calls are refused: a moved one would leave a return address that no unwinder knows.
static bool decode_unprefixed(const uint8_t *code, struct instruction *instruction) {
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (memcmp(code, endbr64, sizeof endbr64) == 0)
        *instruction = (struct instruction){.length = sizeof endbr64};
    else if (code[0] == 0xc3)
        *instruction = (struct instruction){.length = 1, .flow = FLOW_RETURN};
    else if (code[0] == 0xeb)
        *instruction = (struct instruction){2, FLOW_JUMP, 0, 1, 1};
    else if (code[0] == 0xe9)
        *instruction = (struct instruction){5, FLOW_JUMP, 0, 1, 4};
    else if (code[0] >> 4 == 0x7)
        *instruction = (struct instruction){2, FLOW_BRANCH, code[0] & 15, 1, 1};
    else if (code[0] == 0x0f && code[1] >> 4 == 0x8)
        *instruction = (struct instruction){6, FLOW_BRANCH, code[1] & 15, 2, 4};
    else
        return false;
    return true;
}

bool decode_instruction(const uint8_t *code, size_t size, struct instruction *instruction) {
    uint8_t bytes[MAX_INSTRUCTION_BYTES] = {};
    memcpy(bytes, code, size < sizeof bytes ? size : sizeof bytes);
    if (decode_unprefixed(bytes, instruction))
        return instruction->length <= size;

    *instruction = (struct instruction){};
    const bool narrow = bytes[0] == 0x66;
    uint8_t at = narrow || bytes[0] == 0x64; // The stack protector reads through %fs.
    const bool has_rex = bytes[at] >> 4 == 0x4, wide = has_rex && bytes[at] & 8;
    at += has_rex;
    const bool escaped = bytes[at] == 0x0f;
    at += escaped;
    const uint8_t opcode = bytes[at++];
    const struct form form =
        escaped ? two_byte_form(opcode, narrow) : one_byte_form(opcode, bytes[at], wide, narrow);
    if (form.immediate_bytes == REFUSED)
        return false;
    if (form.has_modrm)
        at = skip_address(bytes, at, instruction);
    instruction->length = (uint8_t)(at + form.immediate_bytes);
    return instruction->length <= size;
}
