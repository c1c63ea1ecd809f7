// One of the V8 CPU profiles inside a Chrome trace: gathered from its chunks, then played back.
#pragma once

#include "collector/import/chrome_functions.h"
#include "collector/import/chrome_json.h"

struct profile_sample {
    uint64_t time_ns;
    int32_t node;
    int32_t line; // That the innermost function was at; 0 if unknown.
};

struct profile_node {
    int32_t parent;
    uint32_t function;
};

struct cpu_profile;
struct cpu_profile *cpu_profile_open();
void cpu_profile_close(struct cpu_profile *profile);

// True only the first time: a profile has one beginning, on one thread.
bool cpu_profile_claim(struct cpu_profile *profile);

void cpu_profile_add_chunk(struct cpu_profile *profile, const struct chrome_event *chunk,
                           struct page_functions *functions);

// Call it after the last chunk. The samples then come in order, and their times never go back.
void cpu_profile_rewind(struct cpu_profile *profile, uint64_t start_ns);
bool cpu_profile_next(struct cpu_profile *profile, struct profile_sample *sample);

// False if there is no such node. Parents are as the file gave them, so they may form a cycle.
bool cpu_profile_node(const struct cpu_profile *profile, int32_t id, struct profile_node *node);
