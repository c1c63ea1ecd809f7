// Looks at one traced thread: notes how it spends its time, and hands its stacks to the analyst.
#pragma once

#include "collector/stacks/analyst.h"
#include "collector/stacks/cause.h"
#include "collector/stacks/stack_reader.h"

// What all probes share.
struct probe_context {
    struct sampler_settings settings;
    uint32_t features_off;
    struct analyst *analyst;
    struct reading_room room;
};

struct probe {
    struct probe_context *context;
    struct ring_link *link;
    uint32_t features_off;
    struct casebook *book;
    struct schedule schedule;
    bool found; // Whether the thread is in our /proc.

    // As of the latest look.
    struct ring_view view;
    uint64_t looked_ns;
    bool active;                 // The loop is busy, or has been since the look before.
    uint64_t computing_since_ns; // Since when it has not been seen to sleep.
    uint64_t stack_ns;           // When its latest stack was taken.

    struct task task;
    struct stack_reader reader;
    int memory_error;
    uint64_t heartbeat_ns, samples_read, running_at_capture_ns;
    uint64_t still_turns; // The thread's count of turns, if the last capture found it asleep.
    bool prompted;
};

void probe_open(struct probe *probe, struct probe_context *context, struct ring_link *link,
                pid_t pid, int64_t loop);
void probe_close(struct probe *probe);

void probe_look(struct probe *probe);

// A lasting sentence on what keeps stacks from being read; or NULL.
const char *probe_obstacle(const struct probe *probe);
// Whether the thread has a timer, but does not know of this sampler yet.
bool probe_is_unheard(const struct probe *probe);
