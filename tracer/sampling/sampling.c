// Copies a thread's registers and stack for the collector while its loop is busy for long.
#include "tracer/extension.h"
#include "tracer/sampling/cpu_timer.h"
#include "tracer/sampling/isolate.h"
#include "tracer/sampling/listener.h"
#include "tracer/system.h"
#include "tracer/x86_64/signal_context.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

// Mapped apart from the program's heap. Pages are touched only as samples need them.
struct sampled_thread {
    struct ring_header *ring;
    struct cpu_timer timer;
    struct sampler_settings settings;
    uint64_t listener_checked_ns, fired_cpu_ns;
    uintptr_t stack_bottom, stack_top;
    struct ring_isolate isolate; // The ring's copy is not to be trusted with addresses.
    struct sample_area area;
};

static thread_local struct sampled_thread *self;

// About twice per threshold, and sooner if that would miss the start of sampling by much.
static uint64_t timer_period_ns(const struct sampler_settings *settings, uint64_t busy_ns) {
    const uint64_t lead_ns = sampling_lead_ns(settings);
    if (!settings->id)
        return 0;
    if (settings->profile || busy_ns >= lead_ns)
        return sampling_period_ns(settings, busy_ns);
    return busy_ns >= lead_ns / 2 ? lead_ns / 2 : lead_ns + lead_ns / 4;
}

static void follow_listener(struct sampled_thread *sampled, uint64_t now_ns) {
    sampled->listener_checked_ns = now_ns;
    const struct host_state host = host_state_save();
    const bool known = find_listener(&sampled->settings);
    host_state_restore(host);
    if (!known)
        return;
    cpu_timer_set_period(&sampled->timer, timer_period_ns(&sampled->settings, 0));
    sampled->ring->sampling.followed_id = sampled->settings.id;
}

static bool listener_in_doubt(const struct sampled_thread *sampled, uint64_t now_ns) {
    const struct ring_sampling *shared = &sampled->ring->sampling;
    return now_ns > sampled->listener_checked_ns + SAMPLER_SILENCE_NS &&
           (shared->sampler_id != sampled->settings.id ||
            now_ns > shared->heartbeat_ns + SAMPLER_SILENCE_NS);
}

static uint64_t word_at(uint64_t address) {
    return address ? *(const uint64_t *)address : 0;
}

static void copy_stack(const struct sampled_thread *sampled, uintptr_t sp,
                       struct stack_sample *sample) {
    memset(sample->parts, 0, sizeof sample->parts);
    // Coroutines, WebAssembly and signal handlers may run on stacks whose end we do not know.
    if (sp < sampled->stack_bottom + SAMPLE_RED_ZONE_BYTES || sp >= sampled->stack_top)
        return;
    plan_stack_parts(sample->parts, sp - SAMPLE_RED_ZONE_BYTES,
                     sample->exit_fp ? sample->exit_fp : sample->c_call_fp, sampled->stack_top);
    const struct stack_part *parts = sample->parts;
    cpu_copy(sample->bytes, (const void *)parts[0].address, parts[0].size);
    cpu_copy(sample->bytes + parts[0].size, (const void *)parts[1].address, parts[1].size);
}

static void take_sample(struct sampled_thread *sampled, const void *context, uint64_t now_ns,
                        uint64_t busy_since_ns, uint64_t cpu_ns) {
    struct ring_header *ring = sampled->ring;
    const uint64_t count = ring->sampling.sample_count;
    struct stack_sample *sample = &sampled->area.slots[count % SAMPLE_SLOTS];
    sample->time_ns = now_ns;
    sample->busy_since_ns = busy_since_ns;
    sample->cpu_ns = cpu_ns;
    sample->phase = state_phase(&ring->state);
    sample->queue = ring->queues_traced ? state_queue(&ring->state) : QUEUE_COUNT;
    sample->gc = (struct gc_sequence){ring->sampling.gc_any, ring->sampling.gc_major};
    sample->exit_fp = word_at(sampled->isolate.exit_fp_at);
    sample->c_call_fp = word_at(sampled->isolate.c_call_fp_at);
    sample->c_call_pc = word_at(sampled->isolate.c_call_pc_at);
    signal_context_registers(context, sample->registers);
    copy_stack(sampled, signal_context_sp(context), sample);
    // The collector reads the count before and after a slot, to know that it was whole.
    atomic_store(&ring->sampling.sample_count, count + 1);
}

static uint64_t cpu_since_last_firing_ns(struct sampled_thread *sampled) {
    const uint64_t before_ns = sampled->fired_cpu_ns;
    sampled->fired_cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return before_ns ? sampled->fired_cpu_ns - before_ns : sampled->timer.period_ns;
}

static void on_timer(int, siginfo_t *info, void *context) {
    struct sampled_thread *sampled = self;
    if (!sampled || !thread_current())
        return;
    const int saved_errno = errno;
    const uint64_t now_ns = read_clock_ns(CLOCK_MONOTONIC);
    // A collector that finds the thread already stuck sends the signal itself, once.
    if (info->si_code != SI_TIMER || listener_in_doubt(sampled, now_ns))
        follow_listener(sampled, now_ns);
    const struct sampler_settings *settings = &sampled->settings;
    const uint64_t since_ns =
        state_busy_since_ns(&sampled->ring->state, sampled->ring->identity.start_ticks);
    const uint64_t busy_ns = since_ns && now_ns > since_ns ? now_ns - since_ns : 0;
    const uint64_t cpu_ns = settings->profile ? cpu_since_last_firing_ns(sampled) : 0;
    if (settings->id && since_ns && (settings->profile || busy_ns >= sampling_lead_ns(settings)))
        take_sample(sampled, context, now_ns, since_ns, cpu_ns);
    cpu_timer_set_period(&sampled->timer, timer_period_ns(settings, busy_ns));
    errno = saved_errno;
}

// For the first thread, pthread_getattr_np would parse /proc/self/maps. The kernel leaves its
// random bytes just above the frames, and maps nothing else in the gap that the stack grows into.
static bool find_first_threads_stack(struct sampled_thread *sampled) {
    const uintptr_t smallest_gap = 128 << 20, top = getauxval(AT_RANDOM) & ~(uintptr_t)7;
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0)
        return false;
    sampled->stack_top = top;
    sampled->stack_bottom = top - (limit.rlim_cur < smallest_gap ? limit.rlim_cur : smallest_gap);
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here >= sampled->stack_bottom && here < top;
}

static void find_stack(struct sampled_thread *sampled) {
    if (find_first_threads_stack(sampled))
        return;
    pthread_attr_t attributes;
    void *bottom = nullptr;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    sampled->stack_bottom = (uintptr_t)bottom;
    sampled->stack_top = (uintptr_t)bottom + size;
}

static void start_sampling(struct thread *thread, const struct ring_isolate *isolate) {
    if (sizeof(struct sampled_thread) > address_space_share()) {
        thread_degrade(
            thread, "stacks",
            "the limit on address space (ulimit -v) leaves no room for copies of the stack");
        return;
    }
    struct sampled_thread *sampled = mmap(nullptr, sizeof *sampled, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sampled == MAP_FAILED) {
        thread_degrade(thread, "stacks", "there was no memory for copies of the stack");
        return;
    }
    struct ring_header *ring = sampled->ring = thread->ring;
    find_stack(sampled);
    sampled->area.process_key = ring->identity.process_key;
    sampled->area.address = (uintptr_t)&sampled->area;
    ring->sampling.isolate = sampled->isolate = *isolate;
    ring->sampling.stack_top = sampled->stack_top;
    cpu_timer_open(&sampled->timer, thread, on_timer);
    self = sampled;
    follow_listener(sampled, read_clock_ns(CLOCK_MONOTONIC));
    atomic_store(&ring->sampling.area, sampled->area.address);
}

static void stop_sampling(struct thread *thread) {
    struct sampled_thread *sampled = self;
    if (!sampled)
        return;
    self = nullptr;
    cpu_timer_close(&sampled->timer);
    // When the process ends, the collector may yet be in time for the last samples.
    if (thread->ring->identity.tid != thread->ring->identity.pid) {
        atomic_store(&thread->ring->sampling.area, 0);
        munmap(sampled, sizeof *sampled);
    }
}

// In Node, sampling starts with the isolate: before it there is no code of the user's.
static void thread_started(struct thread *thread) {
    self = nullptr;
    const struct ring_identity *identity = &thread->ring->identity;
    const bool awaits_isolate =
        v8.major && feature_wanted(FEATURE_V8) && identity->tid == identity->pid;
    if (feature_wanted(FEATURE_STACKS) && !awaits_isolate)
        start_sampling(thread, &(struct ring_isolate){});
}

static void node_bootstrapped(struct thread *thread, v8_local, v8_local[4]) {
    if (!feature_wanted(FEATURE_STACKS))
        return;
    const struct ring_isolate isolate = describe_isolate(thread->isolate, thread->exit_fp);
    if (!isolate.exit_fp_at)
        thread_degrade(thread, "stacks", "uvtrace cannot read the stacks of this version of V8");
    if (self)
        thread->ring->sampling.isolate = self->isolate = isolate;
    else
        start_sampling(thread, &isolate);
}

static void isolate_ending(struct thread *) {
    if (self)
        self->isolate = (struct ring_isolate){};
}

static void collector_changed(struct thread *) {
    if (!self)
        return;
    cpu_timer_check(&self->timer);
    follow_listener(self, read_clock_ns(CLOCK_MONOTONIC));
}

static void count_edge(_Atomic uint32_t *sequence, bool begins) {
    if (*sequence % 2 != begins)
        (*sequence)++;
}

static void collecting(struct thread *thread, enum gc_kind kind, bool begins) {
    if (kind == GC_MAJOR)
        count_edge(&thread->ring->sampling.gc_major, begins);
    if (kind == GC_MAJOR || kind == GC_MINOR)
        count_edge(&thread->ring->sampling.gc_any, begins);
}

static const struct extension sampling = {
    .thread_started = thread_started,
    .thread_ending = stop_sampling,
    .collector_changed = collector_changed,
    .node_bootstrapped = node_bootstrapped,
    .isolate_ending = isolate_ending,
    .collecting = collecting,
};
REGISTER_EXTENSION(sampling);
