// The parts of libuv's structures that the shim uses. Their places are fixed by libuv 1's ABI, and
// tests/unit/test_layout.c compares them with uv.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { RUN_DEFAULT, RUN_ONCE, RUN_NOWAIT };
enum { HANDLE_CLOSED = 2, HANDLE_ACTIVE = 4, HANDLE_REFERENCED = 8, HANDLE_INTERNAL = 16 };
enum { HANDLE_TYPE_PROCESS = 10, HANDLE_TYPE_SIGNAL = 16, HANDLE_TYPE_COUNT = 18 };
enum { LOOP_MEASURES_IDLE_TIME = 1 };

struct uv_queue {
    const struct uv_queue *next, *previous;
};

struct uv_loop_internals {
    uint32_t flags;
    uint64_t loop_count; // From 1.45.
};

struct uv_loop {
    void *data;
    uint32_t active_handles;
    struct uv_queue handles;
    uint32_t active_requests;
    const struct uv_loop_internals *internals;
    uint32_t stop_flag;
    uint64_t flags;
    int32_t backend_fd;
    struct uv_queue pending;
    char unused_before_closing[272];
    const void *closing_handles;
    char unused_before_idle[48];
    struct uv_queue idle_handles;
    char unused_before_timers[88];
    const void *nearest_timer;
    uint64_t unused_before_time[2];
    uint64_t time_ms;
    char unused_rest[296];
};

struct uv_handle {
    void *data;
    struct uv_loop *loop;
    uint32_t type;
    void *close_callback;
    struct uv_queue queue;
    void *reserved[3];
    uint64_t due_ms; // Ours, in a timer: libuv reserves this word and never touches it.
    void *next_closing;
    uint32_t flags;
    void *callback; // Of a timer, a process or a signal.
    union {
        int32_t number; // The process's id, or the signal.
        struct {
            void *heap[3];
            uint64_t timeout_ms, repeat_ms;
        } timer;
    };
};

// Ours, in the last of a request's reserved words.
struct job_times {
    uint64_t queued_ticks, started_ticks, finished_ticks;
    uint32_t lane, work_site;
};

struct uv_request {
    void *data;
    uint32_t type;
    void *reserved[2];
    struct job_times job;
    union {
        uint32_t fs_type;
        const struct uv_handle *handles[3]; // Which is the request's own depends on its type.
    };
};

enum { WRITE_HANDLE = 2, CONNECT_HANDLE = 1, SHUTDOWN_HANDLE = 0, UDP_SEND_HANDLE = 0 };
// Where each kind of request keeps the `struct uv__work` that the pool is handed.
enum {
    FS_WORK_OFFSET = 336,
    DNS_WORK_OFFSET = 72,
    RANDOM_WORK_OFFSET = 104,
    FS_CALLBACK_OFFSET = 80
};

static inline bool queue_is_empty(const struct uv_queue *queue) {
    return queue->next == queue;
}
