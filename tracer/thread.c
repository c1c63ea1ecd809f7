// A traced thread's beginning and end.
#include "tracer/emit.h"
#include "tracer/extension.h"
#include "tracer/folder.h"
#include "tracer/identity.h"
#include "tracer/libuv/library.h"
#include "tracer/ring_file.h"
#include "tracer/settings.h"
#include "tracer/system.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAIN_RING_BLOCKS = 128, OTHER_RING_BLOCKS = 64 };

// The child of a fork is a new process, and finds this zeroed.
struct process {
    pthread_mutex_t lock;
    uint32_t ring_count;
    struct ring_identity identity;
};

// Stand-ins for a thread that has no state: before its first try at a ring, and after its last.
static struct thread not_started, ended = {.refused = true};
thread_local struct thread *this_thread = &not_started;

static struct process *process;
static pid_t first_pid;
static pthread_key_t thread_key;
static struct {
    const char *feature, *reason;
} process_degraded[RING_MAX_DEGRADED];
static _Atomic uint32_t process_degraded_count;

void thread_degrade(struct thread *thread, const char *feature, const char *reason) {
    struct ring_header *ring = thread->ring;
    const uint32_t count = ring ? ring->degraded_count : RING_MAX_DEGRADED;
    if (count >= RING_MAX_DEGRADED)
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (strncmp(ring->degraded[i].feature, feature, sizeof ring->degraded[i].feature - 1) == 0)
            return;
    }
    copy_text(ring->degraded[count].feature, sizeof ring->degraded[count].feature, feature);
    copy_text(ring->degraded[count].reason, sizeof ring->degraded[count].reason, reason);
    atomic_store_explicit(&ring->degraded_count, count + 1, memory_order_release);
}

void process_degrade(const char *feature, const char *reason) {
    const uint32_t count = process_degraded_count;
    if (count == RING_MAX_DEGRADED)
        return;
    process_degraded[count].feature = feature;
    process_degraded[count].reason = reason;
    process_degraded_count = count + 1;
}

// Rings stay for a collector to finish. With none, they would be of use only after a crash.
static void remove_unwanted_rings(uint32_t first, uint32_t end) {
    const int folder = folder_open();
    if (folder < 0)
        return;
    if (!folder_probe_collector(folder)) {
        for (uint32_t number = first; number < end; number++)
            ring_file_remove(folder, process->identity.process_key, number);
    }
    close(folder);
}

static void end_events(struct thread *thread) {
    CALL_EXTENSIONS(thread_ending, thread);
    run_end_thread(thread);
}

static void end_thread(void *state) {
    const struct host_state host = host_state_save();
    struct thread *thread = state;
    struct ring_header *ring = thread->ring;
    if (ring)
        end_events(thread);
    this_thread = &ended;
    atomic_signal_fence(memory_order_seq_cst); // A signal handler must not find it half gone.
    if (ring) {
        remove_unwanted_rings(thread->ring_number, thread->ring_number + 1);
        munmap(ring, ring_bytes(thread->cursor.blocks_mapped));
    }
    munmap(thread, sizeof *thread);
    host_state_restore(host);
}

[[gnu::destructor]] static void end_process() {
    // The child of a vfork shares our memory.
    if (!process || process->identity.pid != getpid())
        return;
    const struct host_state host = host_state_save();
    struct thread *thread = thread_current();
    if (thread) {
        end_events(thread);
        thread->ring = nullptr;
    }
    remove_unwanted_rings(0, process->ring_count);
    host_state_restore(host);
}

static void set_up_process() {
    first_pid = getpid();
    if (pthread_key_create(&thread_key, end_thread) == 0)
        process = map_wiped_on_fork(sizeof *process);
}

static void identify(int folder, struct thread *thread, struct ring_identity *identity) {
    const bool listening = folder_probe_collector(folder);
    pthread_mutex_lock(&process->lock);
    if (!process->identity.pid)
        identity_read(&process->identity);
    thread->ring_number = process->ring_count++;
    pthread_mutex_unlock(&process->lock);
    if (!listening && thread->ring_number == 0)
        folder_sweep(folder);
    *identity = process->identity;
    identity->tid = gettid();
    identity->start_ticks =
        identity->tid == first_pid ? settings()->start_ticks : clock_read_ticks();
    library_describe(identity);
}

static const char *open_ring(struct thread *thread, int folder, enum role role) {
    struct ring_identity identity;
    identify(folder, thread, &identity);
    if (identity.tid == identity.pid)
        role = ROLE_MAIN;
    struct ring_file file;
    const char *refusal =
        ring_file_create(folder, identity.process_key, thread->ring_number,
                         role == ROLE_MAIN ? MAIN_RING_BLOCKS : OTHER_RING_BLOCKS, &file);
    if (refusal)
        return refusal;

    struct ring_header *ring = thread->ring = file.ring;
    const uint64_t start = identity.start_ticks;
    ring->identity = identity;
    ring->role = role;
    ring->queues_traced = !v8.major;
    ring->state = (struct loop_state){.ticks = start,
                                      .busy_since_ticks = start,
                                      .iteration_start_ticks = start,
                                      .phase_start_ticks = start,
                                      .phase = PHASE_STARTUP,
                                      .starting = true};
    thread->cursor.blocks_mapped = file.blocks_mapped;
    writer_start(thread);
    for (uint32_t i = 0; i < process_degraded_count; i++)
        thread_degrade(thread, process_degraded[i].feature, process_degraded[i].reason);
    if (file.on_disk)
        thread_degrade(thread, "rings",
                       "$UVTRACE_DIR is not on tmpfs, so a slow disk can hold up the program");
    if (ring_file_publish(folder, identity.process_key, thread->ring_number))
        return nullptr;
    thread->ring = nullptr;
    munmap(ring, ring_bytes(file.blocks_mapped));
    return "its ring could not be renamed";
}

static void start(enum role role) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_process);
    struct thread *thread = this_thread;
    if (thread == &not_started) { // Otherwise a fork has wiped it.
        thread = process ? map_wiped_on_fork(sizeof *thread) : nullptr;
        if (thread && pthread_setspecific(thread_key, thread) != 0) {
            munmap(thread, sizeof *thread);
            thread = nullptr;
        }
    }
    this_thread = thread ? thread : &ended;
    if (!thread) {
        folder_mark_untraced("the shim could not get memory, or the kernel is older than 4.14");
        return;
    }
    thread->refused = true;
    const int folder = folder_open();
    if (folder < 0) {
        folder_mark_untraced("it could not open the rings folder (too many open files?)");
        return;
    }
    const char *refusal = open_ring(thread, folder, role);
    close(folder);
    if (refusal)
        folder_mark_untraced(refusal);
    else
        CALL_EXTENSIONS(thread_started, thread);
}

struct thread *thread_start(enum role role) {
    if (!this_thread->refused) {
        const struct host_state host = host_state_save();
        start(role);
        host_state_restore(host);
    }
    return thread_current();
}

bool thread_was_forked() {
    return this_thread != &not_started && !this_thread->refused;
}
