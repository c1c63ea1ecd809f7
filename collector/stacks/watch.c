#include "collector/stacks/watch.h"

#include "collector/requests/request.h"
#include "collector/stacks/cause.h"
#include "collector/stacks/wait_call.h"
#include "common/units.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define HEARTBEAT_NS (NS_PER_S / 2)
#define STUCK_NS (200 * NS_PER_MS)
#define HOLD_NS (400 * NS_PER_MS)

struct watch {
    struct watch_context *context;
    GMutex ring_lock; // Held only briefly, since the owner waits for it.
    struct ring_header *ring;
    struct ring_identity identity;
    int64_t loop;
    uint32_t features_off;

    struct task task;
    struct stack_reader reader;
    struct schedule schedule;
    struct casebook *book;
    struct ring_view view;
    uint64_t due_ns, heartbeat_ns, looked_ns;
    uint64_t samples_read, running_at_capture_ns;
    uint64_t still_turns; // The thread's count of turns, if the last capture found it asleep.
    uint64_t computing_since_ns;
    uint64_t stack_ns;          // When the latest stack was taken.
    struct stall_question held; // Awaits its first stack; `stall` is 0 for none.
    bool found, prompted;
    int memory_error;
};

struct watch *watch_new(struct watch_context *context, struct ring_header *ring, pid_t pid,
                        int64_t loop) {
    struct watch *watch = g_new0(struct watch, 1);
    watch->context = context;
    g_mutex_init(&watch->ring_lock);
    watch->ring = ring;
    watch->identity = ring->identity;
    watch->loop = loop;
    watch->features_off = context->features_off | watch->identity.features_off;
    watch->task.pid = pid;
    return watch;
}

void watch_detach(struct watch *watch) {
    g_mutex_lock(&watch->ring_lock);
    watch->ring = NULL;
    g_mutex_unlock(&watch->ring_lock);
}

void watch_begin(struct watch *watch) {
    watch->found = task_open(&watch->task, watch->task.pid, &watch->identity);
    watch->reader = (struct stack_reader){&watch->context->room, &watch->task};
    watch->schedule = schedule_new();
    watch->book = analyst_open_book(watch->context->analyst, watch->task.pid, watch->loop,
                                    watch->features_off);
}

static bool wants(const struct watch *watch, enum feature feature) {
    return !(watch->features_off >> feature & 1);
}

// With no ring left, the loop is seen to wait.
static struct ring_view view_ring(struct watch *watch) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watch->ring_lock);
    const struct ring_header *ring = watch->ring;
    struct ring_view view = watch->view;
    view.busy_since_ns = 0;
    if (!ring)
        return view;
    const struct ring_sampling *sampling = &ring->sampling;
    const struct loop_state state = ring->state;
    view.area = sampling->area;
    view.ticks = state.ticks;
    view.busy_since_ns = state_busy_since_ns(&state, watch->identity.start_ticks);
    view.phase = state_phase(&state);
    view.queue = ring->queues_traced ? state_queue(&state) : QUEUE_COUNT;
    view.has_javascript = watch->identity.runtime[0] && ring->role != ROLE_THREAD;
    view.sample_count = sampling->sample_count;
    view.followed_id = sampling->followed_id;
    view.stack_top = sampling->stack_top;
    view.signal = sampling->signal;
    view.blocks_signal = sampling->signal_blocked;
    view.gc = (struct gc_sequence){sampling->gc_any, sampling->gc_major};
    view.isolate = sampling->isolate;
    return view;
}

static bool timer_runs(const struct watch *watch) {
    return watch->view.signal && watch->view.followed_id == watch->context->settings.id &&
           !watch->view.blocks_signal;
}

// Tells the thread that we still listen, and to look for us if it does not know yet.
static void beat(struct watch *watch, uint64_t now_ns) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watch->ring_lock);
    struct ring_header *ring = watch->ring;
    if (!ring || !wants(watch, FEATURE_STACKS))
        return;
    watch->heartbeat_ns = ring->sampling.heartbeat_ns = now_ns;
    ring->sampling.sampler_id = watch->context->settings.id;
    if (watch->view.area && watch->view.signal && !timer_runs(watch))
        ring->collector_epoch++;
}

static char *read_request(struct watch *watch) {
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watch->ring_lock);
    struct request request;
    const bool known = watch->ring && wants(watch, FEATURE_REQUESTS) && watch->task.memory >= 0 &&
                       request_read(watch->ring, watch->task.pid, &request);
    return known ? g_strdup(request.text) : NULL;
}

static bool can_read_stacks(struct watch *watch) {
    if (!watch->view.area || !wants(watch, FEATURE_STACKS))
        return false;
    watch->memory_error =
        task_open_memory(&watch->task, watch->view.area, watch->identity.process_key);
    return !watch->memory_error && stack_reader_ready(&watch->reader, &watch->view);
}

// A collection that starts or ends during the decoding may have misled it.
static bool decode(struct watch *watch, struct capture *capture) {
    enum { TRIES = 2 };
    for (int i = 0; i < TRIES; i++) {
        const struct gc_sequence gc = view_ring(watch).gc;
        const bool decoded = decode_fetched(&watch->reader, gc, capture);
        if (view_ring(watch).gc.any == gc.any)
            return decoded;
    }
    return false;
}

static bool is_long(const struct watch *watch, uint64_t busy_since_ns, uint64_t now_ns) {
    return busy_since_ns && now_ns >= busy_since_ns + sampling_lead_ns(&watch->context->settings);
}

static void submit(struct watch *watch, struct capture *capture, bool sound) {
    watch->still_turns = 0;
    watch->running_at_capture_ns = watch->schedule.latest.times.running_ns;
    if (!sound) {
        capture_clear(capture);
        return;
    }
    if (is_long(watch, capture->busy_since_ns, capture->sample.time_ns)) {
        watch->context->pressing = true;
        if (capture->busy_since_ns == watch->view.busy_since_ns)
            capture->request = read_request(watch);
    }
    if (capture->kind != CAPTURE_BLIND)
        watch->stack_ns = capture->sample.time_ns;
    const bool still = capture->kind != CAPTURE_BLIND && capture->sample.cause != CAUSE_CPU &&
                       capture->sample.cause != CAUSE_GC;
    if (analyst_add(watch->context->analyst, watch->book, capture) && still)
        watch->still_turns = watch->schedule.latest.times.turns;
}

static void take_timer_sample(struct watch *watch, uint64_t number) {
    const struct stack_sample *sample = &watch->context->room.sample;
    if (!fetch_timer_sample(&watch->reader, &watch->view, number) ||
        view_ring(watch).sample_count - number >= SAMPLE_SLOTS || sample->time_ns > monotonic_ns())
        return;
    struct capture capture = {
        .sample = {.time_ns = sample->time_ns,
                   .weight_ns = MIN(sample->cpu_ns, INT32_MAX),
                   .phase = sample->phase % PHASE_COUNT,
                   .queue = MIN(sample->queue, QUEUE_COUNT),
                   .cause = sample->gc.any % 2 ? CAUSE_GC : CAUSE_CPU},
        .busy_since_ns = sample->busy_since_ns,
    };
    submit(watch, &capture, decode(watch, &capture));
}

static void take_timer_samples(struct watch *watch) {
    const uint64_t count = watch->view.sample_count;
    const uint64_t waiting = MIN(count - watch->samples_read, SAMPLE_SLOTS - 1);
    watch->samples_read = count;
    for (uint64_t number = count - waiting; number != count && can_read_stacks(watch); number++)
        take_timer_sample(watch, number);
}

static struct capture capture_now(const struct watch *watch, uint64_t now_ns, enum cause cause) {
    const struct ring_view *view = &watch->view;
    return (struct capture){
        .sample = {.time_ns = now_ns,
                   .phase = view->phase,
                   .queue = view->queue,
                   .cause = view->gc.any % 2 && cause != CAUSE_DESCHEDULED ? CAUSE_GC : cause},
        .busy_since_ns = view->busy_since_ns,
    };
}

static bool has_not_run(const struct watch *watch) {
    struct task_times times = {0};
    task_read_times(&watch->task, &times);
    return times.turns == watch->schedule.latest.times.turns;
}

static void sample_still_thread(struct watch *watch, const struct task_status *status,
                                uint64_t now_ns) {
    struct capture capture =
        capture_now(watch, now_ns, status->state == TASK_ASLEEP ? CAUSE_WAIT : CAUSE_DESCHEDULED);
    capture.sample.weight_ns = now_ns - MAX(watch->looked_ns, capture.busy_since_ns);
    const bool readable = can_read_stacks(watch);
    if (capture.sample.cause == CAUSE_WAIT)
        capture.wait_call = describe_wait_call(&watch->task, &status->call, capture.busy_since_ns);
    bool sound = true;
    if (watch->still_turns && watch->still_turns == watch->schedule.latest.times.turns)
        capture.kind = CAPTURE_REPEAT;
    else if (readable && fetch_still_stack(&watch->reader, &watch->view, &status->call))
        sound = has_not_run(watch) && decode(watch, &capture);
    submit(watch, &capture, sound);
}

// A thread learns of a new collector when its loop next waits, which a stuck one never does. One
// that has computed without a pause for so long is not about to sleep, so it can take a signal.
static void prompt_if_stuck(struct watch *watch, uint64_t now_ns) {
    if (watch->prompted || watch->view.signal != SIGURG || watch->view.blocks_signal ||
        watch->view.followed_id == watch->context->settings.id ||
        now_ns - watch->computing_since_ns < STUCK_NS)
        return;
    watch->prompted = true;
    if (task_read_status(&watch->task).state == TASK_RUNNING)
        tgkill(watch->task.pid, watch->task.tid, SIGURG);
}

// The timer is silent while the thread computes in the kernel.
static void sample_running_thread(struct watch *watch, uint64_t now_ns, uint64_t period_ns) {
    enum { SILENT_PERIODS = 5 };
    const bool timed = timer_runs(watch);
    const uint64_t running_ns = watch->schedule.latest.times.running_ns;
    if (timed && running_ns - watch->running_at_capture_ns < SILENT_PERIODS * period_ns)
        return;
    struct capture capture = capture_now(watch, now_ns, CAUSE_CPU);
    capture.sample.weight_ns = timed ? 0 : period_ns;
    const bool read = can_read_stacks(watch) &&
                      fetch_stack_under_native_call(&watch->reader, &watch->view) &&
                      decode(watch, &capture);
    if (!read) {
        js_stack_clear(&capture.js);
        capture.kind = CAPTURE_BLIND;
    }
    submit(watch, &capture,
           read || (watch->view.area && (!watch->view.signal || watch->view.blocks_signal)));
    if (watch->view.area && wants(watch, FEATURE_STACKS) && watch->memory_error != ESRCH)
        prompt_if_stuck(watch, now_ns);
}

static struct task_status observe(struct watch *watch, uint64_t now_ns, bool closely) {
    const struct ring_view *view = &watch->view;
    struct observation seen = {now_ns, view->busy_since_ns, .collecting = view->gc.any % 2};
    const bool timed = task_read_times(&watch->task, &seen.times);
    struct task_status status = closely ? task_read_status(&watch->task) : (struct task_status){0};
    // It may have gone to wait for I/O meanwhile.
    if (closely && view_ring(watch).busy_since_ns != view->busy_since_ns)
        status.state = TASK_UNKNOWN;
    if (status.state != TASK_RUNNING || !watch->computing_since_ns ||
        view->busy_since_ns != watch->schedule.latest.busy_since_ns)
        watch->computing_since_ns = now_ns;
    seen.state = status.state;
    if (timed)
        schedule_add(&watch->schedule, &seen);
    if (!closely)
        watch->running_at_capture_ns = seen.times.running_ns;
    return status;
}

// Quiet loops are all looked at in the same moment, so that the sampler wakes once for them. Those
// that are at work are looked at more often, to know their times before a stall begins.
static uint64_t next_look_ns(const struct watch *watch, uint64_t now_ns, bool active) {
    const struct sampler_settings *settings = &watch->context->settings;
    const uint64_t since_ns = watch->view.busy_since_ns, lead_ns = sampling_lead_ns(settings);
    const uint64_t busy_ns = since_ns ? now_ns - since_ns : 0;
    uint64_t step_ns = settings->profile ? 20 * NS_PER_MS : active ? NS_PER_S / 4 : NS_PER_S;
    if (busy_ns >= lead_ns || (settings->profile && active))
        step_ns = sampling_period_ns(settings, busy_ns);
    else if (busy_ns >= lead_ns / 2)
        return now_ns + MIN(lead_ns - busy_ns, step_ns);
    return now_ns - now_ns % step_ns + step_ns;
}

static void look(struct watch *watch) {
    const uint64_t ticks_before = watch->view.ticks;
    watch->view = view_ring(watch);
    const uint64_t now_ns = monotonic_ns();
    if (watch->view.busy_since_ns > now_ns)
        watch->view.busy_since_ns = 0;
    const uint64_t since_ns = watch->view.busy_since_ns;
    const struct sampler_settings *settings = &watch->context->settings;
    const bool active = since_ns || watch->view.ticks != ticks_before;
    const bool closely = is_long(watch, since_ns, now_ns) || (settings->profile && since_ns);
    if (now_ns - watch->heartbeat_ns >= HEARTBEAT_NS)
        beat(watch, now_ns);

    const struct task_status status =
        active ? observe(watch, now_ns, closely) : (struct task_status){0};
    take_timer_samples(watch);
    if (status.state == TASK_ASLEEP || status.state == TASK_STOPPED)
        sample_still_thread(watch, &status, now_ns);
    else if (status.state == TASK_RUNNING && is_long(watch, since_ns, now_ns))
        sample_running_thread(watch, now_ns, sampling_period_ns(settings, now_ns - since_ns));
    watch->looked_ns = now_ns;
    watch->due_ns = next_look_ns(watch, now_ns, active);
}

static const char *find_obstacle(const struct watch *watch) {
    const struct ring_view *view = &watch->view;
    if (!wants(watch, FEATURE_STACKS))
        return "Stacks were left off.";
    if (!watch->found)
        return "The process had gone, or is not in the collector's /proc. In a container, give the "
               "collector the same pid namespace.";
    if (watch->memory_error == EACCES || watch->memory_error == EPERM)
        return "The collector may not read the process's memory. Run it as the same user with "
               "kernel.yama.ptrace_scope at 0 or 1, or give it CAP_SYS_PTRACE.";
    if (view->has_javascript && (watch->identity.features_off >> FEATURE_V8 & 1))
        return "JavaScript stacks need the feature v8, which was left off.";
    if (view->has_javascript && view->area && !watch->reader.v8 &&
        (watch->reader.sought_v8 || (view->isolate.v8_major && !view->isolate.exit_fp_at)))
        return "uvtrace cannot read the stacks of this build of V8. It knows those of Node 18, 20, "
               "22, 24 and 26.";
    if (view->area && !view->signal)
        return "The thread has no CPU timer, so its stack cannot be sampled while it computes.";
    if (watch->view.blocks_signal)
        return "The thread blocks signals, so its stack cannot be sampled while it computes.";
    return NULL;
}

static void pass_on(struct watch *watch, const struct stall_question *question, uint64_t end_ns) {
    const struct inquiry inquiry = {
        .question = *question,
        .end_ns = end_ns,
        .split = schedule_split(&watch->schedule, question->start_ns, end_ns, question->gc_ns,
                                watch->context->settings.threshold_ns),
        .obstacle = find_obstacle(watch),
    };
    analyst_ask(watch->context->analyst, watch->book, &inquiry);
}

static bool goes_on(const struct watch *watch, const struct stall_question *question) {
    return !question->last && watch->view.busy_since_ns &&
           watch->view.busy_since_ns < question->end_ns;
}

// An alert is given once, and for a hang it must name the line.
static bool is_worth_holding(const struct watch *watch, const struct stall_question *question) {
    return goes_on(watch, question) && watch->stack_ns < question->start_ns &&
           watch->looked_ns < question->end_ns + HOLD_NS && !find_obstacle(watch);
}

static void release_held(struct watch *watch) {
    const struct stall_question *held = &watch->held;
    if (held->stall)
        pass_on(watch, held, goes_on(watch, held) ? monotonic_ns() : held->end_ns);
    watch->held.stall = 0;
}

uint64_t watch_tick(struct watch *watch, uint64_t now_ns) {
    if (watch->found && now_ns >= watch->due_ns)
        look(watch);
    if (watch->held.stall && !is_worth_holding(watch, &watch->held))
        release_held(watch);
    return watch->found ? watch->due_ns : UINT64_MAX;
}

void watch_nudge(struct watch *watch) {
    watch->due_ns = 0;
}

void watch_ask(struct watch *watch, const struct stall_question *question) {
    if (watch->found)
        look(watch);
    release_held(watch);
    watch->held = *question;
    if (!is_worth_holding(watch, question))
        release_held(watch);
}

void watch_end(struct watch *watch) {
    release_held(watch);
    analyst_close_book(watch->context->analyst, watch->book);
    schedule_free(&watch->schedule);
    stack_reader_close(&watch->reader);
    task_close(&watch->task);
    g_mutex_clear(&watch->ring_lock);
    g_free(watch);
}
