#include "collector/symbols/frame_pointer_x86_64.h"

#include <dwarf.h>
#include <string.h>

enum { PROLOGUE_BYTES = 64, FP_BELOW_CFA = 16, STACK_ALIGNMENT = 16 };

uint32_t bytes_saved_below_fp(Dwarf_Frame *rules) {
    int64_t lowest = -FP_BELOW_CFA;
    for (int which = 0; which < NATIVE_PC; which++) {
        Dwarf_Op room[3], *ops;
        size_t count;
        if (dwarf_frame_register(rules, which, room, &ops, &count) == 0 && count == 2 &&
            ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
            lowest = MIN(lowest, (int64_t)ops[1].number);
    }
    return (uint32_t)(-FP_BELOW_CFA - lowest);
}

// What the instruction at `code` takes from sp, if it is one that does.
static uint32_t bytes_reserved_by(const uint8_t *code) {
    uint32_t bytes = 0;
    if (memcmp(code, "\x48\x83\xec", 3) == 0) // sub $imm8, %rsp
        bytes = code[3];
    else if (memcmp(code, "\x48\x81\xec", 3) == 0) // sub $imm32, %rsp
        memcpy(&bytes, code + 3, sizeof bytes);
    else if (memcmp(code, "\x48\x83\xc4\x80", 4) == 0) // add $-128, %rsp
        bytes = 128;
    return bytes;
}

static bool is_frame(const struct layout *layout, const struct stack_copy *stack, uint64_t fp) {
    uint64_t return_address;
    return fp % STACK_ALIGNMENT == 0 && stack_copy_word(stack, fp + 8, &return_address) &&
           layout_range_at(layout, return_address);
}

bool recover_frame_pointer(const struct layout *layout, const struct native_step *step,
                           uint32_t saved_bytes, const struct stack_copy *stack, uint64_t *fp) {
    const struct code_module *module = layout_range_at(layout, step->pc)->module;
    const uint64_t address = step->pc - module->bias;
    struct elf_symbol function;
    size_t size;
    const uint8_t *code = elf_file_function_at(module->file, address, &function)
                              ? elf_file_bytes_at(module->file, function.address, &size)
                              : nullptr;
    if (!code)
        return false;
    uint64_t reserved = 0;
    const size_t length = MIN(PROLOGUE_BYTES, address - function.address);
    for (size_t i = 0; i < length && i + 7 <= size; i++)
        reserved += bytes_reserved_by(code + i);
    *fp = step->sp + reserved + saved_bytes;
    // Clang takes a last 8 bytes with a push that saves nothing.
    *fp += reserved ? 0 : *fp % STACK_ALIGNMENT;
    return is_frame(layout, stack, *fp);
}
