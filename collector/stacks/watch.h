// Decides when one traced thread is looked at, and when a question about it is ready to answer.
#pragma once

#include "collector/stacks/probe.h"

// These two are for the sampler's owner. Once detached, a watch does not touch its ring again.
struct watch *watch_new(struct probe_context *context, struct ring_header *ring, pid_t pid,
                        int64_t loop);
void watch_detach(struct watch *watch);

// The rest is for the sampler's thread.
void watch_begin(struct watch *watch);
void watch_end(struct watch *watch); // Frees it.
// Looks at the thread if that is due, and returns when it is due next.
uint64_t watch_tick(struct watch *watch, uint64_t now_ns);
void watch_nudge(struct watch *watch);
void watch_ask(struct watch *watch, const struct stall_question *question);
