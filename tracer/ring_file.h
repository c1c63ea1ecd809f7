// A ring's life as a file.
#pragma once

#include "schemas/ring.h"

struct ring_file {
    struct ring_header *ring;
    uint32_t blocks_mapped;
    bool on_disk;
};

// Maps a new ring under a name that collectors ignore. Returns NULL, or the reason why it cannot.
const char *ring_file_create(int folder, uint64_t key, uint32_t number, uint32_t blocks,
                             struct ring_file *file);

// Gives it the name that collectors look for.
bool ring_file_publish(int folder, uint64_t key, uint32_t number);

void ring_file_remove(int folder, uint64_t key, uint32_t number);
