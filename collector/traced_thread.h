// One traced thread: its ring, and a stream for each loop that it runs.
#pragma once

#include "collector/ring_reader.h"
#include "collector/site_names.h"
#include "collector/stacks/sampler.h"
#include "collector/stream_live.h"

// Who else wants to know. Any function may be NULL.
struct loop_observer {
    void *context;
    void (*on_stall)(void *context, const struct loop_info *loop, const struct stall *stall,
                     enum stall_stage stage);
    void (*on_totals)(void *context, const struct loop_info *loop, const struct totals *totals);
};

// Where an earlier collector left a ring.
struct ring_resume {
    uint64_t events;
    struct stream_resume loops[RING_MAX_LOOPS];
};

// What the threads of one trace share.
struct tracing {
    struct store *store;
    struct sampler *sampler; // May be NULL.
    struct site_names *site_names;
    struct loop_observer observer;
    bool only_near_stalls;
    bool unseen;         // Rings are read and never written: they may be another collector's.
    GHashTable *resumes; // By ring name. NULL unless another collector may carry on after us.
    struct ring_batch batch;
};

struct traced_thread;

// Takes the file. `from_birth` says that whatever the ring no longer holds is a loss.
struct traced_thread *traced_thread_open(struct tracing *tracing, const struct ring_file *file,
                                         const char *name, bool from_birth);
// Reads what is left first. Returns whether the thread has ended, so that its ring is of no use.
bool traced_thread_close(struct traced_thread *thread, uint64_t now_ns);

// Reads the ring and looks for stalls. Returns when it should be done again at the latest;
// UINT64_MAX if there is no hurry, and 0 if the thread is gone.
uint64_t traced_thread_poll(struct traced_thread *thread, uint64_t now_ns, uint64_t elapsed_ns,
                            bool before_flush);
// Until that time, it needs no poll while this stays silent.
struct ring_glance traced_thread_glance(const struct traced_thread *thread);
// Returns false if the thread is gone.
bool traced_thread_flush(struct traced_thread *thread, uint64_t now_ns);
// Its ring has been closed by someone, so it may have ended just now.
void traced_thread_suspect(struct traced_thread *thread, uint64_t now_ns);
