// A loop's time as a profile sees it: stretches in order, each with its phase, queue and stack.
#pragma once

#include "viewer/export/exporter.h"

struct export_sample {
    uint64_t start_ns, end_ns; // Inside the range, and not before the previous sample's end.
    enum phase phase;
    enum queue queue;
    int64_t stack; // A row of `stacks`, or 0.
    bool in_gc;
};

typedef void (*sample_visitor)(void *context, const struct export_sample *sample);

// The stack samples in the range. It counts as one of the exporter's passes.
void visit_stack_samples(struct exporter *exporter, const struct loop *loop, sample_visitor visit,
                         void *context);

// Those of all the exporter's loops, or if they have none their busy time, without stacks.
void visit_profile(struct exporter *exporter, sample_visitor visit, void *context);

uint64_t sampled_ns(struct exporter *exporter, const struct loop *loop);
