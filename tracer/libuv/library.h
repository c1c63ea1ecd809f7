// One copy of libuv, hooked. A process may hold several, and may unload one.
#pragma once

#include "schemas/ring.h"
#include "tracer/libuv/layout.h"
#include "tracer/module.h"

#define LIBUV_VERSION(minor, patch) (1U << 16 | (minor) << 8 | (patch))

// One of libuv's own functions that pool threads run.
struct pool_function {
    void (*original)(void *work);
    uint32_t work_offset; // Within the request.
};

enum { POOL_FUNCTION_COUNT = 4, MAX_LIBRARY_GAPS = 3 };

struct library {
    uint32_t version;
    bool version_is_exact; // Otherwise it is a lower bound.
    int (*run)(struct uv_loop *, int mode);
    // NULL if it was inlined: then the waits alone show where poll is. The compiler may have given
    // it other parameters than (loop, timeout), so they are passed on unread past those two.
    uintptr_t (*poll)(struct uv_loop *, intptr_t, intptr_t, intptr_t, intptr_t);
    int (*spawn)(struct uv_loop *, struct uv_handle *, const void *options);
    int (*fileno)(const struct uv_handle *, int *descriptor); // May be NULL.
    struct pool_function pool[POOL_FUNCTION_COUNT];

    struct library_gap {
        const char *feature, *reason;
    } gaps[MAX_LIBRARY_GAPS];
    const uint8_t *run_entry;
    uint64_t hooked_bytes; // At run_entry; they are the original ones again after a reload.
};

// These three run under patch_lock().

// Queues the patches. NULL if that cannot be done, with a reason if the module does hold a libuv.
struct library *library_prepare(const struct module *module, const char **refusal);
const struct library *library_adopt(struct library *library); // Its patches were committed.
const struct library *library_hooked_in(const struct module *module);

// Fills in the version and phase order of this thread's libuv.
void library_describe(struct ring_identity *identity);
// Makes that the given one, rather than the latest to be hooked.
void library_prefer(const struct library *library);
