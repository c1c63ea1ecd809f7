#include "tracer/ring_file.h"

#include "tracer/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MIN_BLOCKS = 4,
    TMPFS_TYPE = 0x01021994,
    // A ring takes at most one part in this many of the free space: the program may need the rest.
    FREE_SPACE_SHARE = 4,
};

struct name {
    char text[48];
};

static struct name name_of(uint64_t key, uint32_t number, const char *suffix) {
    struct name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%" PRIu32 "%s", key, number, suffix);
    return name;
}

static uint64_t file_size_limit() {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

// 0 if not even the smallest ring fits.
static uint32_t blocks_within(uint32_t blocks, uint64_t bytes) {
    while (blocks >= MIN_BLOCKS && ring_bytes(blocks) > bytes)
        blocks /= 2;
    return blocks >= MIN_BLOCKS ? blocks : 0;
}

static const char *map_ring(int descriptor, uint32_t blocks, struct ring_file *file) {
    // The lock lasts as long as the mapping, so it tells a collector that the thread is alive.
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0)
        return "its ring could not be locked";
    // Never sparse: writing to a hole in a full file system raises SIGBUS.
    if (fchmod(descriptor, S_IRUSR | S_IWUSR) != 0 ||
        posix_fallocate(descriptor, 0, (off_t)ring_bytes(blocks)) != 0)
        return "the rings folder is full";
    const size_t bytes = ring_bytes(file->blocks_mapped);
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return "its ring could not be mapped";
    if (madvise(memory, bytes, MADV_DONTFORK) != 0) {
        munmap(memory, bytes);
        return "its ring could not be kept from its children";
    }
    madvise(memory, bytes, MADV_DONTDUMP);
    file->ring = memory;
    file->ring->magic = RING_MAGIC;
    file->ring->block_count = blocks;
    return nullptr;
}

const char *ring_file_create(int folder, uint64_t key, uint32_t number, uint32_t blocks,
                             struct ring_file *file) {
    blocks = blocks_within(blocks, file_size_limit()); // Going past it raises SIGXFSZ.
    if (!blocks)
        return "its limit on file size (ulimit -f) is too low for a ring";
    // Room to grow costs only address space.
    file->blocks_mapped = blocks_within(RING_MAX_BLOCKS, address_space_share());
    blocks = blocks_within(blocks, ring_bytes(file->blocks_mapped));
    if (!blocks)
        return "its limit on address space (ulimit -v) is too low for a ring";
    struct statfs space;
    if (fstatfs(folder, &space) != 0)
        return "the rings folder could not be measured";
    file->on_disk = space.f_type != TMPFS_TYPE;
    if (space.f_blocks) // A tmpfs with no limit reports no space.
        blocks = blocks_within(blocks, space.f_bavail * (uint64_t)space.f_bsize / FREE_SPACE_SHARE);
    if (!blocks)
        return "the rings folder is full";

    const struct name name = name_of(key, number, NEW_RING_SUFFIX);
    const int descriptor =
        openat(folder, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return "its ring could not be created (too many open files, or a read-only folder)";
    const char *refusal = map_ring(descriptor, blocks, file);
    close(descriptor);
    if (refusal)
        unlinkat(folder, name.text, 0);
    return refusal;
}

bool ring_file_publish(int folder, uint64_t key, uint32_t number) {
    const struct name name = name_of(key, number, NEW_RING_SUFFIX);
    if (renameat(folder, name.text, folder, name_of(key, number, RING_SUFFIX).text) == 0)
        return true;
    unlinkat(folder, name.text, 0);
    return false;
}

void ring_file_remove(int folder, uint64_t key, uint32_t number) {
    unlinkat(folder, name_of(key, number, RING_SUFFIX).text, 0);
}
