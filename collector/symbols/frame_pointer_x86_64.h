// /proc gives only sp and pc of a sleeping thread, but many frames are found through fp.
#pragma once

#include "collector/symbols/layout.h"
#include "collector/symbols/unwind.h"

// Works out fp for a frame that has one, from the room that its function's prologue takes. False
// unless the stack then holds a return address where there must be one.
bool recover_frame_pointer(const struct layout *layout, const struct native_step *step,
                           uint32_t saved_bytes, const struct stack_copy *stack, uint64_t *fp);

// How far below its fp a frame with these rules saves registers.
uint32_t bytes_saved_below_fp(Dwarf_Frame *rules);
