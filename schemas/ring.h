// The shared file through which one traced thread talks to a collector: a header, then blocks of
// event words. The thread is the only writer and never waits. Times are CLOCK_MONOTONIC, in ticks.
//
// The writer cycles through as few blocks as it can, which keeps them in its cache. When the next
// block is still unread it takes a spare one into the cycle, and with none left it overwrites. A
// collector makes more spares by growing the file. To a collector, all of this is untrusted.
#pragma once

#include "schemas/fold.h"
#include "schemas/ring_request.h"
#include "schemas/ring_sampling.h"

#include <stdatomic.h>

#define RING_MAGIC UINT64_C(0x32676e6972747675) // "uvtring2"
#define RING_SUFFIX ".ring"
#define NEW_RING_SUFFIX ".new" // Until its header is complete.
// In the rings folder. A collector holds an exclusive flock on it for as long as it listens.
#define COLLECTOR_LOCK_NAME "collector.lock"
// An empty file with this prefix and then a reason tells of a program that got no ring.
#define UNTRACED_PREFIX "untraced."
#define RINGS_FOLDER_FORMAT "/dev/shm/uvtrace-%u"

enum {
    RING_BLOCK_BYTES = 16 << 10,
    RING_MAX_BLOCKS = 2048,
    RING_MAX_LOOPS = 8,
    RING_MAX_MODULES = 24,
    RING_MAX_DEGRADED = 8,
    RING_PATH_BYTES = 496,
};

struct ring_block {
    // From 1. It is 0 while the block is being reused, so a reader checks it before and after.
    _Atomic uint64_t sequence;
    _Atomic uint32_t used_words;
    uint32_t reserved;
    uint64_t events_before;
    struct loop_state state; // Before the first word.
    uint32_t words[];
};

enum { RING_BLOCK_WORDS = (RING_BLOCK_BYTES - sizeof(struct ring_block)) / sizeof(uint32_t) };

struct ring_site {
    uint32_t offset; // From its module's load bias.
    uint8_t kind;    // enum callback_kind
    uint8_t module;  // RING_MAX_MODULES if unknown.
    uint16_t reserved;
};

struct ring_degraded {
    char feature[16];
    char reason[176];
};

// Whose ring it is. Complete before the ring gets its name.
struct ring_identity {
    int32_t pid, tid, parent_pid;       // As the process itself sees them.
    uint32_t features_off;              // A bit for each enum feature.
    uint64_t pid_namespace;             // The inode of /proc/self/ns/pid; 0 if unknown.
    uint64_t process_start_clock_ticks; // Field 22 of /proc/PID/stat; 0 if unknown.
    uint64_t process_key;               // Random; new after each fork and exec.
    uint64_t start_ticks;               // When the thread's start-up began.
    uint64_t wall_minus_monotonic_ns;
    uint64_t clock_offset_ns; // See time_namespace.h.
    uint32_t phase_order;     // enum phase_order
    char libuv[20];
    char runtime[32]; // "node 22.3.0"; empty in a plain libuv program.
    char program[64];
    char script[192];
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has its own cache lines.
struct ring_header {
    uint64_t magic;
    struct ring_identity identity;

    // Written by the collector.
    alignas(64) _Atomic uint64_t read_sequence; // Earlier blocks may be reused. 0: no collector.
    _Atomic uint32_t block_count;               // Allocated blocks; the shim sets the first value.
    _Atomic uint32_t collector_epoch;           // Goes up when what a collector wants changes.

    // Written by the thread.
    alignas(64) _Atomic uint64_t write_sequence;
    _Atomic uint32_t role;           // enum role
    _Atomic uint32_t queues_traced;  // Whether drains are seen, or there are no queues to see.
    _Atomic uint32_t jobs_in_flight; // Given to the pool and not yet delivered.
    _Atomic uint32_t site_count, degraded_count;
    struct ring_request request;
    union {
        struct loop_state
            state;        // Right now. It has no lock: a reader may see it between two values.
        struct fold fold; // What the shim keeps that state with.
    };

    uint16_t block_of_sequence[RING_MAX_BLOCKS]; // Indexed by the sequence's remainder.
    struct ring_site sites[SITE_COUNT];
    struct ring_degraded degraded[RING_MAX_DEGRADED];
    char modules[RING_MAX_MODULES][RING_PATH_BYTES];

    struct ring_sampling sampling;
};

enum { RING_HEADER_BYTES = (sizeof(struct ring_header) + 4095) / 4096 * 4096 };

static inline size_t ring_bytes(uint32_t block_count) {
    return RING_HEADER_BYTES + (size_t)block_count * RING_BLOCK_BYTES;
}

static inline struct ring_block *ring_block_at(struct ring_header *ring, uint32_t index) {
    return (struct ring_block *)(void *)((char *)ring + ring_bytes(index));
}

// A read callback starts with empty queues and has one connection's bytes. If those belong to one
// request, so does all that it runs: the handler, its ticks and its promise jobs. Any other
// callback may go on to unrelated work, such as the next timer.
static inline bool is_sole_work_of_a_read(const struct ring_header *ring) {
    const struct open_span span = ring->state.open[0];
    return ring->request.alone && ring->state.depth > 0 &&
           span.start_ticks == ring->request.callback_ticks &&
           open_span_kind(&span) == EVENT_CALLBACK &&
           ring->sites[open_span_argument(&span) % SITE_COUNT].kind == CALLBACK_READ;
}
