// One look at a busy thread. JavaScript frames are decoded at once, before the heap changes; native
// frames and source maps, which can be slow, are left for later.
#pragma once

#include "collector/stacks/v8/reader.h"
#include "collector/symbols/unwind.h"

enum capture_kind {
    CAPTURE_BLIND, // The stack could not be had.
    CAPTURE_STACK,
    CAPTURE_REPEAT, // The thread has not run since the last capture.
};

struct capture {
    enum capture_kind kind;
    struct sample sample; // Without stack or texts. Its weight is for the profile.
    uint64_t busy_since_ns;
    char *wait_call, *request;

    struct js_stack js; // For a thread without JavaScript: no steps, and in native code.
    struct native_registers registers;
    struct stack_copy copy; // Owned; empty if there are no native frames to find.
};

static inline void capture_clear(struct capture *capture) {
    g_free(capture->wait_call);
    g_free(capture->request);
    g_free((void *)capture->copy.bytes);
    js_stack_clear(&capture->js);
}
