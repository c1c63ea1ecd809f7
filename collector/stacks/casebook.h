// The recent samples of one thread, and the answers that they give.
#pragma once

#include "collector/stacks/capture.h"
#include "collector/stacks/diagnosis.h"
#include "collector/stacks/sampler.h"

// What the casebooks of one sampler share. Any thread may open one; the rest is for one alone.
struct casebook_context {
    const struct sampler_options *options;
    struct symbols *symbols;
    struct sources *sources;
    _Atomic uint64_t tables_made;
};

struct casebook;
struct casebook *casebook_open(struct casebook_context *context, pid_t pid, int64_t loop,
                               uint32_t features_off);
void casebook_close(struct casebook *book);

void casebook_add(struct casebook *book, const struct capture *capture);
void casebook_flush_profile(struct casebook *book);

// A question, with the part of its answer that needs no samples.
struct inquiry {
    struct stall_question question;
    uint64_t end_ns; // Later than the question's, if the answer was held back.
    struct cause_split split;
    const char *obstacle; // A lasting sentence on what keeps stacks from being read; or NULL.
};

// Submits the answer to the store.
void casebook_answer(struct casebook *book, const struct inquiry *inquiry);
