#include "collector/stacks/probe.h"

#include "collector/stacks/wait_call.h"
#include "common/units.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

constexpr uint64_t HEARTBEAT_NS = NS_PER_S / 2;
constexpr uint64_t LOOK_REACH_NS = 25 * NS_PER_MS;
constexpr uint64_t STUCK_NS = 200 * NS_PER_MS;

void probe_open(struct probe *probe, struct probe_context *context, struct ring_link *link,
                pid_t pid, int64_t loop) {
    const uint32_t features_off = context->features_off | link->identity.features_off;
    *probe = (struct probe){
        .context = context,
        .link = link,
        .features_off = features_off,
        .book = analyst_open_book(context->analyst, pid, loop, features_off),
        .schedule = schedule_new(),
        .reader = {&context->room, &probe->task},
    };
    probe->found = task_open(&probe->task, pid, &link->identity);
}

void probe_close(struct probe *probe) {
    analyst_close_book(probe->context->analyst, probe->book);
    schedule_free(&probe->schedule);
    stack_reader_close(&probe->reader);
    task_close(&probe->task);
}

bool probe_is_unheard(const struct probe *probe) {
    return probe->view.signal && probe->view.followed_id != probe->context->settings.id;
}

static bool wants(const struct probe *probe, enum feature feature) {
    return !(probe->features_off >> feature & 1);
}

static bool timer_runs(const struct probe *probe) {
    return probe->view.signal && probe->view.followed_id == probe->context->settings.id &&
           !probe->view.blocks_signal;
}

static bool can_read_stacks(struct probe *probe) {
    if (!probe->view.area || !wants(probe, FEATURE_STACKS))
        return false;
    const int error =
        task_open_memory(&probe->task, probe->view.area, probe->link->identity.process_key);
    // A refusal is still why there were no stacks once the process has gone.
    if (error != ESRCH || !probe->memory_error)
        probe->memory_error = error;
    return !error && stack_reader_ready(&probe->reader, &probe->view);
}

// A collection that starts or ends during the decoding may have misled it.
static bool decode(struct probe *probe, struct capture *capture) {
    enum { TRIES = 2 };
    for (int i = 0; i < TRIES; i++) {
        const struct gc_sequence gc = ring_link_view(probe->link).gc;
        const bool decoded = decode_fetched(&probe->reader, gc, capture);
        if (ring_link_view(probe->link).gc.any == gc.any)
            return decoded;
    }
    return false;
}

static bool is_long(const struct probe *probe, uint64_t busy_since_ns, uint64_t now_ns) {
    return busy_since_ns && now_ns >= busy_since_ns + sampling_lead_ns(&probe->context->settings);
}

static void submit(struct probe *probe, struct capture *capture, bool sound) {
    probe->still_turns = 0;
    probe->running_at_capture_ns = probe->schedule.latest.times.running_ns;
    if (!sound) {
        capture_clear(capture);
        return;
    }
    const bool in_long_stretch = is_long(probe, capture->busy_since_ns, capture->sample.time_ns);
    if (in_long_stretch && capture->busy_since_ns == probe->view.busy_since_ns &&
        wants(probe, FEATURE_REQUESTS) && probe->task.memory >= 0)
        capture->request = ring_link_request(probe->link, probe->task.pid);
    // What the first stack needs loaded should be ready by the time that it is asked about.
    const bool first =
        !probe->stack_ns || (in_long_stretch && probe->stack_ns < capture->busy_since_ns);
    if (capture->kind != CAPTURE_BLIND)
        probe->stack_ns = capture->sample.time_ns;
    const bool still = capture->kind != CAPTURE_BLIND && capture->sample.cause != CAUSE_CPU &&
                       capture->sample.cause != CAUSE_GC;
    if (analyst_add(probe->context->analyst, probe->book, capture) && still)
        probe->still_turns = probe->schedule.latest.times.turns;
    if (first)
        analyst_wake(probe->context->analyst);
}

static void take_timer_sample(struct probe *probe, uint64_t number) {
    const struct stack_sample *sample = &probe->context->room.sample;
    if (!fetch_timer_sample(&probe->reader, &probe->view, number) ||
        ring_link_view(probe->link).sample_count - number >= SAMPLE_SLOTS ||
        sample->time_ns > monotonic_ns())
        return;
    struct capture capture = {
        .sample = {.time_ns = sample->time_ns,
                   .weight_ns = MIN(sample->cpu_ns, INT32_MAX),
                   .phase = sample->phase % PHASE_COUNT,
                   .queue = MIN(sample->queue, QUEUE_COUNT),
                   .cause = sample->gc.any % 2 ? CAUSE_GC : CAUSE_CPU},
        .busy_since_ns = sample->busy_since_ns,
    };
    submit(probe, &capture, decode(probe, &capture));
}

static void take_timer_samples(struct probe *probe) {
    const uint64_t count = probe->view.sample_count;
    const uint64_t waiting = MIN(count - probe->samples_read, SAMPLE_SLOTS - 1);
    probe->samples_read = count;
    for (uint64_t number = count - waiting; number != count && can_read_stacks(probe); number++)
        take_timer_sample(probe, number);
}

static struct capture capture_now(const struct probe *probe, uint64_t now_ns, enum cause cause) {
    const struct ring_view *view = &probe->view;
    return (struct capture){
        .sample = {.time_ns = now_ns,
                   .phase = view->phase,
                   .queue = view->queue,
                   .cause = view->gc.any % 2 && cause != CAUSE_DESCHEDULED ? CAUSE_GC : cause},
        .busy_since_ns = view->busy_since_ns,
    };
}

static bool has_not_run(const struct probe *probe) {
    struct task_times times = {};
    task_read_times(&probe->task, &times);
    return times.turns == probe->schedule.latest.times.turns;
}

// A look stands for the time since the one before, but not for all that a late collector missed.
static uint64_t look_weight_ns(const struct probe *probe, uint64_t now_ns) {
    return probe->looked_ns ? MIN(now_ns - probe->looked_ns, LOOK_REACH_NS)
                            : sampling_period_ns(&probe->context->settings, 0);
}

static void sample_still_thread(struct probe *probe, const struct task_status *status,
                                uint64_t now_ns) {
    struct capture capture =
        capture_now(probe, now_ns, status->state == TASK_ASLEEP ? CAUSE_WAIT : CAUSE_DESCHEDULED);
    const bool unmoved =
        probe->still_turns && probe->still_turns == probe->schedule.latest.times.turns;
    capture.sample.weight_ns = unmoved ? now_ns - probe->looked_ns : look_weight_ns(probe, now_ns);
    const bool readable = can_read_stacks(probe);
    if (capture.sample.cause == CAUSE_WAIT)
        capture.wait_call = describe_wait_call(&probe->task, &status->call, capture.busy_since_ns);
    bool sound = true;
    if (unmoved)
        capture.kind = CAPTURE_REPEAT;
    else if (readable && fetch_still_stack(&probe->reader, &probe->view, &status->call))
        sound = has_not_run(probe) && decode(probe, &capture);
    submit(probe, &capture, sound);
}

// A thread learns of a new collector when its loop next waits, which a stuck one never does. One
// that has computed without a pause for so long is not about to sleep, so it can take a signal.
static void prompt_if_stuck(struct probe *probe, uint64_t now_ns) {
    if (probe->prompted || probe->view.signal != SIGURG || probe->view.blocks_signal ||
        !probe_is_unheard(probe) || now_ns - probe->computing_since_ns < STUCK_NS)
        return;
    probe->prompted = true;
    if (task_read_status(&probe->task).state == TASK_RUNNING)
        tgkill(probe->task.pid, probe->task.tid, SIGURG);
}

// The timer is silent while the thread computes in the kernel.
static void sample_running_thread(struct probe *probe, uint64_t now_ns, uint64_t period_ns) {
    enum { SILENT_PERIODS = 5 };
    const bool timed = timer_runs(probe);
    const uint64_t running_ns = probe->schedule.latest.times.running_ns;
    if (timed && running_ns - probe->running_at_capture_ns < SILENT_PERIODS * period_ns)
        return;
    struct capture capture = capture_now(probe, now_ns, CAUSE_CPU);
    capture.sample.weight_ns = timed ? 0 : look_weight_ns(probe, now_ns);
    const bool read = can_read_stacks(probe) &&
                      fetch_stack_under_native_call(&probe->reader, &probe->view) &&
                      decode(probe, &capture);
    if (!read) {
        js_stack_clear(&capture.js);
        capture.kind = CAPTURE_BLIND;
    }
    submit(probe, &capture,
           read || (probe->view.area && (!probe->view.signal || probe->view.blocks_signal)));
    if (probe->view.area && wants(probe, FEATURE_STACKS) && probe->memory_error != ESRCH)
        prompt_if_stuck(probe, now_ns);
}

static struct task_status observe(struct probe *probe, uint64_t now_ns, bool closely) {
    const struct ring_view *view = &probe->view;
    struct observation seen = {now_ns, view->busy_since_ns, .collecting = view->gc.any % 2};
    const bool timed = task_read_times(&probe->task, &seen.times);
    struct task_status status = closely ? task_read_status(&probe->task) : (struct task_status){};
    // It may have gone to wait for I/O meanwhile.
    if (closely && ring_link_view(probe->link).busy_since_ns != view->busy_since_ns)
        status.state = TASK_UNKNOWN;
    if (status.state != TASK_RUNNING || !probe->computing_since_ns ||
        view->busy_since_ns != probe->schedule.latest.busy_since_ns)
        probe->computing_since_ns = now_ns;
    seen.state = status.state;
    if (timed)
        schedule_add(&probe->schedule, &seen);
    if (!closely)
        probe->running_at_capture_ns = seen.times.running_ns;
    return status;
}

void probe_look(struct probe *probe) {
    const uint64_t ticks_before = probe->view.ticks;
    probe->view = ring_link_view(probe->link);
    const uint64_t now_ns = monotonic_ns();
    if (probe->view.busy_since_ns > now_ns)
        probe->view.busy_since_ns = 0;
    const uint64_t since_ns = probe->view.busy_since_ns;
    const struct sampler_settings *settings = &probe->context->settings;
    probe->active = since_ns || probe->view.ticks != ticks_before;
    const bool closely = is_long(probe, since_ns, now_ns) || (settings->profile && since_ns);
    if (now_ns - probe->heartbeat_ns >= HEARTBEAT_NS && wants(probe, FEATURE_STACKS)) {
        probe->heartbeat_ns = now_ns;
        ring_link_beat(probe->link, settings->id, now_ns, probe->view.signal && !timer_runs(probe));
    }

    const struct task_status status =
        probe->active ? observe(probe, now_ns, closely) : (struct task_status){};
    take_timer_samples(probe);
    if (status.state == TASK_ASLEEP || status.state == TASK_STOPPED)
        sample_still_thread(probe, &status, now_ns);
    else if (status.state == TASK_RUNNING && is_long(probe, since_ns, now_ns))
        sample_running_thread(probe, now_ns, sampling_period_ns(settings, now_ns - since_ns));
    probe->looked_ns = now_ns;
}

const char *probe_obstacle(const struct probe *probe) {
    const struct ring_view *view = &probe->view;
    if (!wants(probe, FEATURE_STACKS))
        return "Stacks were left off.";
    if (!probe->found)
        return "The process had gone, or is not in the collector's /proc. In a container, give the "
               "collector the same pid namespace.";
    const bool refused = probe->memory_error == EACCES || probe->memory_error == EPERM;
    if (refused && probe_is_unheard(probe))
        return "The collector may not read the process's memory. Under Yama the loop allows that "
               "when it next polls, which it has not since the collector started. Start the "
               "collector first, or give it CAP_SYS_PTRACE.";
    if (refused)
        return "The collector may not read the process's memory. Run it as the same user with "
               "kernel.yama.ptrace_scope at 0 or 1, or give it CAP_SYS_PTRACE.";
    if (view->has_javascript && (probe->link->identity.features_off >> FEATURE_V8 & 1))
        return "JavaScript stacks need the feature v8, which was left off.";
    if (view->has_javascript && view->area && !probe->reader.v8 &&
        (probe->reader.sought_v8 || (view->isolate.v8_major && !view->isolate.exit_fp_at)))
        return "uvtrace cannot read the stacks of this build of V8. It knows those of Node 18, 20, "
               "22, 24 and 26.";
    if (view->area && !view->signal)
        return "The thread has no CPU timer, so its stack cannot be sampled while it computes.";
    if (probe->view.blocks_signal)
        return "The thread blocks signals, so its stack cannot be sampled while it computes.";
    return nullptr;
}
