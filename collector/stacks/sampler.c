#include "collector/stacks/sampler.h"

#include <glib.h>

struct sampler {
    struct sampler_options options;
    GArray *questions;
};

struct sampler *sampler_open(const struct sampler_options *options, struct error *err) {
    (void)err;
    struct sampler *sampler = g_new0(struct sampler, 1);
    sampler->options = *options;
    sampler->questions = g_array_new(false, false, sizeof(struct stall_question));
    return sampler;
}

void sampler_close(struct sampler *sampler) {
    if (sampler)
        g_array_unref(sampler->questions);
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
    g_array_append_vals(sampler->questions, question, 1);
    if (sampler->options.on_answer)
        sampler->options.on_answer(sampler->options.context);
}

void sampler_flush(struct sampler *sampler) {
    (void)sampler;
}

int sampler_store(struct sampler *sampler, sqlite3 *db, uint64_t origin_ns, answer_stored stored,
                  void *context, struct error *err) {
    (void)db, (void)origin_ns, (void)err;
    for (guint i = 0; stored && i < sampler->questions->len; i++)
        stored(context, &g_array_index(sampler->questions, struct stall_question, i));
    g_array_set_size(sampler->questions, 0);
    return 0;
}
