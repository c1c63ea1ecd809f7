#include "collector/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_OPEN_RINGS = 16384, PAGE_BYTES = 4096, RESIDENT_BLOCKS = 192 };

static _Atomic uintptr_t guarded[MAX_OPEN_RINGS];

static void patch_hole(int number, siginfo_t *info, void *) {
    const uintptr_t page = (uintptr_t)info->si_addr / PAGE_BYTES * PAGE_BYTES;
    for (size_t i = 0; i < MAX_OPEN_RINGS && info->si_code > 0; i++) {
        const uintptr_t start = guarded[i];
        if (start && page - start < ring_bytes(RING_MAX_BLOCKS) &&
            mmap((void *)page, PAGE_BYTES, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

static int map_guarded(struct ring_file *file) {
    for (file->guard = 0; guarded[file->guard];) {
        if (++file->guard == MAX_OPEN_RINGS)
            return EMFILE;
    }
    const struct sigaction action = {.sa_sigaction = patch_hole, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, nullptr);
    void *start =
        mmap(nullptr, ring_bytes(RING_MAX_BLOCKS), PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
    if (start == MAP_FAILED)
        return MAX(errno, 1);
    guarded[file->guard] = (uintptr_t)start;
    file->header = start;
    return 0;
}

static int check_and_map(struct ring_file *file) {
    struct stat status;
    if (fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        (size_t)status.st_size < ring_bytes(1))
        return EINVAL;
    const size_t blocks = ((size_t)status.st_size - RING_HEADER_BYTES) / RING_BLOCK_BYTES;
    file->block_count = (uint32_t)MIN(blocks, RING_MAX_BLOCKS);
    const int failure = map_guarded(file);
    return failure ? failure : file->header->magic == RING_MAGIC ? 0 : EINVAL;
}

int ring_file_open(struct ring_file *file, int folder_fd, const char *name) {
    *file = (struct ring_file){
        .fd = openat(folder_fd, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)};
    if (file->fd < 0)
        return errno == ELOOP || errno == EISDIR || errno == EACCES ? EINVAL : errno;
    const int failure = check_and_map(file);
    if (failure)
        ring_file_close(file);
    return failure;
}

void ring_file_close(struct ring_file *file) {
    if (file->header) {
        guarded[file->guard] = 0;
        munmap(file->header, ring_bytes(RING_MAX_BLOCKS));
    }
    close(file->fd);
}

bool ring_file_has_writer(const struct ring_file *file) {
    if (flock(file->fd, LOCK_SH | LOCK_NB) < 0)
        return true;
    flock(file->fd, LOCK_UN);
    return false;
}

void ring_file_grow(struct ring_file *file, uint32_t block_count) {
    block_count = MIN(block_count, RING_MAX_BLOCKS);
    struct statvfs space;
    if (block_count <= file->block_count || fstatvfs(file->fd, &space) < 0)
        return;
    // Half of the file system is left for new rings and for its other users.
    const uint64_t spare_bytes =
        (space.f_bavail - MIN(space.f_bavail, space.f_blocks / 2)) * space.f_frsize;
    if (space.f_blocks)
        block_count =
            (uint32_t)MIN(block_count, file->block_count + spare_bytes / RING_BLOCK_BYTES);
    const size_t old_bytes = ring_bytes(file->block_count);
    if (block_count == file->block_count ||
        fallocate(file->fd, 0, (off_t)old_bytes, (off_t)(ring_bytes(block_count) - old_bytes)) < 0)
        return;
    file->block_count = block_count;
    // Pairs with the writer's acquire: it must not use a block before the file has it.
    atomic_store_explicit(&file->header->block_count, block_count, memory_order_release);
}

struct ring_block *ring_file_block(const struct ring_file *file, uint64_t sequence) {
    const volatile uint16_t *places = file->header->block_of_sequence;
    const uint32_t index = places[sequence % RING_MAX_BLOCKS];
    if (index >= file->block_count || !sequence)
        return nullptr;
    struct ring_block *block = ring_block_at(file->header, index);
    // Pairs with the writer's release when it opens the block.
    return atomic_load_explicit(&block->sequence, memory_order_acquire) == sequence ? block
                                                                                    : nullptr;
}

uint64_t ring_file_oldest(const struct ring_file *file, uint64_t newest) {
    uint64_t oldest = newest;
    while (newest - oldest < file->block_count && ring_file_block(file, oldest - 1))
        oldest--;
    return oldest;
}

void ring_file_release(const struct ring_file *file, struct ring_block *block) {
    // A fault maps the pages around it too, so they are let go in groups.
    enum { GROUP_BLOCKS = 32 };
    const size_t index =
        (size_t)((char *)block - (char *)ring_block_at(file->header, 0)) / RING_BLOCK_BYTES;
    if (index >= RESIDENT_BLOCKS && index % GROUP_BLOCKS == 0)
        madvise(ring_block_at(file->header, RESIDENT_BLOCKS),
                ring_bytes(file->block_count) - ring_bytes(RESIDENT_BLOCKS), MADV_DONTNEED);
}
