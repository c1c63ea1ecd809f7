#include "collector/stacks/ring_link.h"

#include "collector/requests/request.h"

void ring_link_init(struct ring_link *link, struct ring_header *ring) {
    *link = (struct ring_link){.ring = ring, .identity = ring->identity};
    g_mutex_init(&link->lock);
}

void ring_link_cut(struct ring_link *link) {
    g_mutex_lock(&link->lock);
    link->ring = nullptr;
    g_mutex_unlock(&link->lock);
}

void ring_link_clear(struct ring_link *link) {
    g_mutex_clear(&link->lock);
}

static struct ring_view view_of(const struct ring_header *ring,
                                const struct ring_identity *identity) {
    const struct ring_sampling *sampling = &ring->sampling;
    const uint64_t area = sampling->area; // First, since the thread stores it last.
    const struct loop_state state = ring->state;
    return (struct ring_view){
        .ticks = state.ticks,
        .busy_since_ns = state_busy_since_ns(&state, identity->start_ticks),
        .phase = state_phase(&state),
        .queue = ring->queues_traced ? state_queue(&state) : QUEUE_COUNT,
        .has_javascript = identity->runtime[0] && ring->role != ROLE_THREAD,
        .blocks_signal = sampling->signal_blocked,
        .area = area,
        .sample_count = sampling->sample_count,
        .followed_id = sampling->followed_id,
        .stack_top = sampling->stack_top,
        .signal = sampling->signal,
        .gc = {sampling->gc_any, sampling->gc_major},
        .isolate = sampling->isolate,
    };
}

struct ring_view ring_link_view(struct ring_link *link) {
    g_mutex_lock(&link->lock);
    if (link->ring)
        link->latest = view_of(link->ring, &link->identity);
    else
        link->latest.busy_since_ns = 0;
    g_mutex_unlock(&link->lock);
    return link->latest;
}

void ring_link_beat(struct ring_link *link, uint64_t sampler_id, uint64_t now_ns, bool remind) {
    g_mutex_lock(&link->lock);
    if (link->ring) {
        link->ring->sampling.heartbeat_ns = now_ns;
        link->ring->sampling.sampler_id = sampler_id;
        if (remind)
            link->ring->collector_epoch++;
    }
    g_mutex_unlock(&link->lock);
}

char *ring_link_request(struct ring_link *link, pid_t pid) {
    struct request request;
    g_mutex_lock(&link->lock);
    const bool known = link->ring && request_read(link->ring, pid, &request);
    g_mutex_unlock(&link->lock);
    return known ? g_strdup(request.text) : nullptr;
}
