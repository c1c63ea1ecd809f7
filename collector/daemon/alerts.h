// Announces each stall as it begins and as it ends. An announcement waits for the stall's culprit,
// and is then read back from the trace after a commit, so that what was announced is stored.
#pragma once

#include "collector/daemon/hook.h"
#include "collector/daemon/metrics.h"
#include "collector/stacks/sampler.h"

struct alert_targets {
    struct outlet *lines;
    struct hook *hook; // May be NULL.
    struct metrics *metrics;
};

struct alerts;
// The targets must outlive the store, whose thread tells them.
struct alerts *alerts_open(struct store *store, const struct alert_targets *targets);
// Announces what still waits. Accepts NULL.
void alerts_close(struct alerts *alerts);

void alerts_take_stall(struct alerts *alerts, const struct loop_info *loop,
                       const struct stall *stall, enum stall_stage stage);
void alerts_take_answer(struct alerts *alerts,
                        const struct stall_question *question); // Any thread.
// Call it about once a second: what has waited too long for a culprit goes out without one.
void alerts_hurry(struct alerts *alerts);
