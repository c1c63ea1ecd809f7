#include "tracer/x86_64/signal_context.h"

#include <ucontext.h>

uintptr_t signal_context_sp(const void *context) {
    return (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
}

void signal_context_registers(const void *context, uint64_t registers[SAMPLE_REGISTERS]) {
    static const uint8_t in_dwarf_order[SAMPLE_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < SAMPLE_REGISTERS; i++)
        registers[i] =
            (uint64_t)((const ucontext_t *)context)->uc_mcontext.gregs[in_dwarf_order[i]];
}
