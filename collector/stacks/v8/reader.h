// Turns a copy of a thread's machine stack into JavaScript frames, for every tier of V8.
#pragma once

#include "collector/stacks/v8/function.h"
#include "collector/symbols/registers_x86_64.h"
#include "schemas/ring_sampling.h"

// One isolate's reader. NULL for a V8 whose layout is not known.
struct v8_reader;
struct v8_reader *v8_reader_open(const struct memory_source *source,
                                 const struct ring_isolate *isolate);
void v8_reader_close(struct v8_reader *reader); // Accepts NULL.

// A stretch of the stack: JavaScript, or else native code that starts at the registers given.
struct stack_step {
    struct js_frame *frame;
    uint64_t pc, sp, fp;
};

struct js_stack {
    GArray *steps;       // Innermost first. Each owns its frame.
    bool in_native_code; // Native frames, from the sample's registers, come before the steps.
    bool cut;            // There were outer frames beyond the copy or beyond STACK_MAX_FRAMES.
};

void js_stack_clear(struct js_stack *stack);

// `sample` has parts that fit its bytes, and 0 for each register that is not known. `gc` is the
// isolate's sequence now; if it has changed by the time this returns, ask again. False if the
// stack makes no sense, as when the heap has changed too much since it was copied.
bool v8_read_stack(struct v8_reader *reader, const struct stack_sample *sample,
                   struct gc_sequence gc, struct js_stack *stack);
