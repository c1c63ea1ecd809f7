// One ring's file, mapped. If the file is cut short meanwhile, the missing part reads as zeros.
#pragma once

#include "schemas/ring.h"

struct ring_file {
    struct ring_header *header;
    uint32_t block_count; // That the file really holds.
    int fd;
    size_t guard; // Its place among the mappings that may fault.
};

// Returns 0, or an errno: EINVAL if it is not one of our user's rings.
int ring_file_open(struct ring_file *file, int folder_fd, const char *name);
void ring_file_close(struct ring_file *file);

bool ring_file_has_writer(const struct ring_file *file);
// Does nothing if memory for rings is getting scarce.
void ring_file_grow(struct ring_file *file, uint32_t block_count);

// The block with that sequence, or NULL if it is gone. Check the sequence again after reading.
struct ring_block *ring_file_block(const struct ring_file *file, uint64_t sequence);
// The first of the blocks that lead up to `newest` without a break.
uint64_t ring_file_oldest(const struct ring_file *file, uint64_t newest);
// Says that a block has been read, so that a large ring need not count as our memory.
void ring_file_release(const struct ring_file *file, struct ring_block *block);
