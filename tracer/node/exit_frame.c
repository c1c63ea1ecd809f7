#include "tracer/node/exit_frame.h"

enum { SEARCHED_WORDS = 4096, NEARBY_BYTES = 4096, MAX_FRAME_MARKER = 2 * 40 };

// Where an isolate keeps its c_entry_fp. All isolates of a process agree; 0 until it is known.
static _Atomic size_t exit_fp_offset;
static thread_local size_t probed_offset;

static bool is_nearby_frame(uintptr_t address, uintptr_t below) {
    return address > below && address - below < NEARBY_BYTES && address % sizeof address == 0;
}

// An exit frame has a small even marker where its caller, a JavaScript frame, has a context.
static bool is_exit_frame(uintptr_t address, uintptr_t below) {
    if (!is_nearby_frame(address, below))
        return false;
    const uintptr_t *frame = (const uintptr_t *)address, marker = frame[-1];
    return marker && marker <= MAX_FRAME_MARKER && marker % 2 == 0 &&
           is_nearby_frame(frame[0], address) && ((const uintptr_t *)frame[0])[-1] % 2 == 1;
}

// JavaScript calls this, so one of the isolate's words now points at an exit frame just above.
static void probe(const void *) {
    const uintptr_t *words = (const uintptr_t *)v8.current_isolate();
    for (size_t i = 1; i < SEARCHED_WORDS && !probed_offset; i++) {
        if (is_exit_frame(words[i], (uintptr_t)__builtin_frame_address(0)))
            probed_offset = i * sizeof *words;
    }
}

static size_t find_offset(v8_isolate *isolate, v8_local context) {
    if (exit_fp_offset)
        return exit_fp_offset;
    v8_local native = v8_new_native(context, probe);
    if (!native ||
        !v8_run_function(isolate, context, "(function (probe) { probe(); })", 1, &native))
        return 0;
    // The right word has gone back to zero.
    if (probed_offset && *(const uintptr_t *)((uintptr_t)isolate + probed_offset) == 0)
        exit_fp_offset = probed_offset;
    return exit_fp_offset;
}

const uintptr_t *find_exit_fp(v8_isolate *isolate, v8_local context) {
    const size_t offset = find_offset(isolate, context);
    return offset ? (const uintptr_t *)((uintptr_t)isolate + offset) : nullptr;
}
