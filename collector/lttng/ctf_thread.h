// One traced thread's tracepoints, put back into the streams of its loops.
#pragma once

#include "collector/lttng/tracepoint.h"
#include "collector/stream.h"
#include "collector/symbols/symbols.h"
#include "schemas/ring.h"

#include <glib.h>

struct ctf_thread {
    struct store *store;
    struct symbols *symbols;
    uint64_t shift_ticks; // From its machine's clock to the trace's.

    struct loop_info info;
    GStringChunk *texts;
    GHashTable *sites, *degraded;

    struct stream *streams[RING_MAX_LOOPS];
    uint32_t slot;
    bool has_state, is_busy, is_described;
    uint32_t next_sequence;
    uint64_t last_ns;
};

// `first` is a state.
struct ctf_thread *ctf_thread_open(struct store *store, struct symbols *symbols,
                                   const struct tracepoint *first, uint64_t shift_ticks);
// `died_ns` is when it ended, or 0 if that is not known.
void ctf_thread_close(struct ctf_thread *thread, uint64_t died_ns);

// Returns how many tracepoints are missing just before this one.
uint64_t ctf_thread_add(struct ctf_thread *thread, const struct tracepoint *tracepoint);
void ctf_thread_lose(struct ctf_thread *thread, uint64_t count);
