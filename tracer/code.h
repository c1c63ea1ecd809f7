// Reading and writing machine code. A port implements this, cpu.h and entry.S for its processor.
#pragma once

#include "tracer/module.h"

enum {
    CODE_PATCH_BYTES = 5, // Of a jump or a call.
    CODE_STUB_BYTES = 96, // Holds a relay and a moved prologue.
    CODE_REACH = 1 << 30, // How far apart a stub and the code that it serves may be.
    CODE_THUNK_BYTES = 16,
    CODE_REGISTER_ARGUMENTS = 6,
};

// Each of these writes at `out`, and returns the end of what it wrote.

// Jumps to `hook`, with `context` as the sixth argument unless it is NULL.
uint8_t *code_relay(uint8_t *out, const void *hook, const void *context);
// Calls registration_intercept(context, ...), then runs on with only the arguments changed.
// Execution must enter at *entry.
uint8_t *code_intercept(uint8_t *out, const void *context, uint8_t **entry);
// Runs the function's first instructions, then the rest where it stands. NULL if they cannot move.
uint8_t *code_move_prologue(uint8_t *out, const struct symbol *function);

// The bytes that make `place` jump to, or call, `target`.
void code_encode_jump(uint8_t bytes[CODE_PATCH_BYTES], const uint8_t *place, const void *target);
void code_encode_call(uint8_t bytes[CODE_PATCH_BYTES], const uint8_t *place, const void *target);

// These read CODE_PATCH_BYTES + 2 bytes, at any offset. Bytes can look like an instruction by
// chance, so check the address that comes back. NULL if they do not look like one.
uint8_t *code_direct_call_target(const uint8_t *place);
void **code_call_slot(const struct module *module, const uint8_t *place); // Also through the PLT.
uint8_t *code_constant_argument(const uint8_t *place, int position);      // 3 or 4, from 0.

// Whether the function runs a few instructions in a row, then returns or jumps to `brief_callee`.
bool code_is_brief(const struct module *module, const uint8_t *function, const void *brief_callee);

// One for each site: each calls callback_dispatch with its own number as the sixth argument.
[[gnu::visibility("hidden")]] extern const uint8_t code_thunks[];

// For the code that code_intercept calls, whose callers may have values in vector registers.
#define CODE_KEEPS_VECTORS [[gnu::target("general-regs-only")]]
void code_call_keeping_vectors(void (*function)(void *), void *argument);
