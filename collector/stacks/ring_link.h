// The sampler's hold on a ring, which its owner may take away from another thread.
#pragma once

#include "schemas/ring.h"

#include <glib.h>
#include <sys/types.h>

// A copy of the parts of a ring that change.
struct ring_view {
    uint64_t ticks, busy_since_ns;
    enum phase phase;
    enum queue queue;
    bool has_javascript, blocks_signal;
    uint64_t area, sample_count, followed_id, stack_top;
    uint32_t signal;
    struct gc_sequence gc;
    struct ring_isolate isolate;
};

struct ring_link {
    GMutex lock; // Held only briefly, since the owner waits for it.
    struct ring_header *ring;
    struct ring_identity identity;
    struct ring_view latest;
};

void ring_link_init(struct ring_link *link, struct ring_header *ring);
void ring_link_cut(struct ring_link *link);
void ring_link_clear(struct ring_link *link);

// Once the link is cut, it is the last view, but with the loop waiting.
struct ring_view ring_link_view(struct ring_link *link);

// Tells the thread that the sampler still listens and, with `remind`, to look for it.
void ring_link_beat(struct ring_link *link, uint64_t sampler_id, uint64_t now_ns, bool remind);

// The request that the thread is known to be handling, for g_free; or NULL.
char *ring_link_request(struct ring_link *link, pid_t pid);
