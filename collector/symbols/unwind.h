// Walks the native frames of a copied stack, without stopping or attaching to the thread.
#pragma once

#include "collector/symbols/process.h"
#include "collector/symbols/registers_x86_64.h"

struct stack_copy {
    uint64_t address; // Of its first byte, in the traced process.
    const void *bytes;
    size_t size;
};

bool stack_copy_word(const struct stack_copy *stack, uint64_t address, uint64_t *word);

struct native_step {
    uint64_t pc; // Inside the instruction that the frame is at, so a return address less one.
    uint64_t sp;
};

enum native_stop {
    NATIVE_AT_OUTERMOST,    // The whole stack was walked.
    NATIVE_AT_FOREIGN_CODE, // Code with no unwinding tables: V8's generated code or builtins.
    NATIVE_AT_END_OF_COPY,
    NATIVE_AT_CAPACITY,
    NATIVE_LOST, // The next frame depends on a register that is not known.
};

// Fills `steps`, innermost first, and returns how many. `registers` needs at least sp and pc. After
// NATIVE_AT_FOREIGN_CODE it holds those of the foreign frame, which is not among the steps. To go
// on beyond such frames, call again with the pc, sp and fp of the next native one and `after_call`.
size_t native_unwind(struct native_process *process, struct native_registers *registers,
                     const struct stack_copy *stack, struct native_step *steps, size_t capacity,
                     enum native_stop *stop);
