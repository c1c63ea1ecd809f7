// A thread's registers, as far as they are known, numbered as DWARF numbers them.
#pragma once

#include <stdint.h>

// clang-format off
enum native_register {
    NATIVE_RAX, NATIVE_RDX, NATIVE_RCX, NATIVE_RBX, NATIVE_RSI, NATIVE_RDI, NATIVE_FP, NATIVE_SP,
    NATIVE_R8, NATIVE_R9, NATIVE_R10, NATIVE_R11, NATIVE_R12, NATIVE_R13, NATIVE_R14, NATIVE_R15,
    NATIVE_PC, NATIVE_REGISTER_COUNT
};
// clang-format on

struct native_registers {
    uint64_t value[NATIVE_REGISTER_COUNT];
    uint32_t known;  // A bit for each register.
    bool after_call; // The pc is a return address, not the place where the thread was stopped.
};

static inline void native_register_set(struct native_registers *registers,
                                       enum native_register which, uint64_t value) {
    registers->value[which] = value;
    registers->known |= 1U << which;
}

static inline bool native_register_known(const struct native_registers *registers,
                                         enum native_register which) {
    return registers->known >> which & 1;
}
