#include "collector/stacks/sampler.h"

#include <glib.h>

struct sampler {
    struct sampler_options options;
};

struct sampler *sampler_open(const struct sampler_options *options, struct error *err) {
    (void)err;
    struct sampler *sampler = g_new0(struct sampler, 1);
    sampler->options = *options;
    return sampler;
}

void sampler_close(struct sampler *sampler) {
    g_free(sampler);
}

struct watch *sampler_watch(struct sampler *sampler, struct ring_header *ring, pid_t pid,
                            int64_t loop) {
    (void)sampler, (void)pid, (void)loop;
    return (struct watch *)ring;
}

void sampler_unwatch(struct sampler *sampler, struct watch *watch) {
    (void)sampler, (void)watch;
}

void sampler_ask(struct sampler *sampler, struct watch *watch,
                 const struct stall_question *question) {
    (void)watch;
    if (sampler->options.on_answer)
        sampler->options.on_answer(sampler->options.context, question);
}
