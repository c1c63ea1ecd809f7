// A site is one of the program's functions in one role. libuv is handed the site's thunk in its
// place. Sites are the process's; each ring gets a copy of those that its events name.
#pragma once

#include "tracer/code.h"
#include "tracer/thread.h"

enum { SITE_SLOTS = 4 * SITE_COUNT };

struct site {
    void *function;
    enum callback_kind kind;
    bool is_brief; // Quicker than a time stamp: Node's alloc callbacks, and an idle, prepare or
                   // check callback of a few instructions. Known once published.
};

[[gnu::visibility("hidden")]] extern struct site sites[SITE_COUNT];
// A hash table of site numbers plus one, never emptied.
[[gnu::visibility("hidden")]] extern _Atomic uint16_t site_slots[SITE_SLOTS];

CODE_KEEPS_VECTORS static inline uint32_t site_hash(const void *function) {
    return (uint32_t)((uintptr_t)function * UINT64_C(0x9e3779b97f4a7c15) >> 53) % SITE_SLOTS;
}

CODE_KEEPS_VECTORS static inline bool is_thunk(const void *function) {
    return (uintptr_t)function - (uintptr_t)code_thunks < (uintptr_t)SITE_COUNT * CODE_THUNK_BYTES;
}

static inline uint32_t site_of_thunk(const void *thunk) {
    return (uint32_t)(((uintptr_t)thunk - (uintptr_t)code_thunks) / CODE_THUNK_BYTES);
}

// NULL if the function has no site for this role yet.
CODE_KEEPS_VECTORS static inline void *known_thunk(const void *function, enum callback_kind kind) {
    for (uint32_t slot = site_hash(function);; slot = (slot + 1) % SITE_SLOTS) {
        // Pairs with the release in thunk_for().
        const uint32_t entry = atomic_load_explicit(&site_slots[slot], memory_order_acquire);
        if (!entry)
            return nullptr;
        if (sites[entry - 1].function == function && sites[entry - 1].kind == kind)
            return (void *)(code_thunks + (size_t)(entry - 1) * CODE_THUNK_BYTES);
    }
}

// Returns the function itself if it is NULL or a thunk already, or if no site is left.
void *thunk_for(void *function, enum callback_kind kind);

// Copies the sites up to this one into the thread's ring. Keeps errno.
void sites_publish(struct thread *thread, uint32_t site);
