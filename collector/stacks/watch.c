#include "collector/stacks/watch.h"

#include "common/units.h"

constexpr uint64_t HOLD_NS = NS_PER_S;
constexpr uint64_t PROFILE_STEP_NS = 20 * NS_PER_MS;

struct watch {
    struct probe_context *context;
    struct ring_link link;
    pid_t pid;
    int64_t loop;
    struct probe probe;
    uint64_t made_ns, due_ns, asked_ns;
    struct stall_question held; // Awaits its first stack; `stall` is 0 for none.
};

struct watch *watch_new(struct probe_context *context, struct ring_header *ring, pid_t pid,
                        int64_t loop) {
    struct watch *watch = g_new(struct watch, 1);
    *watch =
        (struct watch){.context = context, .pid = pid, .loop = loop, .made_ns = monotonic_ns()};
    ring_link_init(&watch->link, ring);
    return watch;
}

void watch_detach(struct watch *watch) {
    ring_link_cut(&watch->link);
}

void watch_begin(struct watch *watch) {
    probe_open(&watch->probe, watch->context, &watch->link, watch->pid, watch->loop);
}

// A thread that only computes samples itself, and its samples can be fetched a few at a time: the
// more, the longer it has done so, since a short sleep between two looks then matters less.
static uint64_t stall_step_ns(const struct probe *probe, uint64_t busy_ns) {
    enum { STEADY_PERIODS = 16, LONG_STEADY_PERIODS = 128 };
    const uint64_t period_ns = sampling_period_ns(&probe->context->settings, busy_ns);
    const uint64_t periods = (probe->looked_ns - probe->computing_since_ns) / period_ns;
    if (periods < STEADY_PERIODS || !probe->view.sample_count)
        return period_ns;
    return (periods < LONG_STEADY_PERIODS ? SAMPLE_SLOTS / 4 : SAMPLE_SLOTS / 4 * 3) * period_ns;
}

// Quiet loops are all looked at in the same moment, so that the sampler wakes once for them. Those
// that are at work are looked at more often, to know their times before a stall begins.
static uint64_t next_look_ns(const struct probe *probe) {
    const struct sampler_settings *settings = &probe->context->settings;
    const uint64_t now_ns = probe->looked_ns, since_ns = probe->view.busy_since_ns;
    const uint64_t busy_ns = since_ns ? now_ns - since_ns : 0, lead_ns = sampling_lead_ns(settings);
    uint64_t step_ns = probe->active ? NS_PER_S / 4 : NS_PER_S;
    if (settings->profile)
        step_ns = MIN(PROFILE_STEP_NS, SAMPLE_SLOTS / 2 * sampling_period_ns(settings, 0));
    if (busy_ns >= lead_ns)
        step_ns = stall_step_ns(probe, busy_ns);
    else if (busy_ns >= lead_ns / 2)
        return now_ns + MIN(lead_ns - busy_ns, step_ns);
    return now_ns - now_ns % step_ns + step_ns;
}

static void look(struct watch *watch) {
    if (watch->probe.found)
        probe_look(&watch->probe);
    watch->due_ns = watch->probe.found ? next_look_ns(&watch->probe) : UINT64_MAX;
}

static bool goes_on(const struct probe *probe, const struct stall_question *question) {
    return !question->last && probe->view.busy_since_ns &&
           probe->view.busy_since_ns < question->end_ns;
}

// An alert is given once, and for a hang it must name the line. A thread that was stuck before the
// collector came must first be prompted, and then get a processor.
static bool is_worth_holding(const struct watch *watch) {
    const struct probe *probe = &watch->probe;
    return goes_on(probe, &watch->held) && probe->stack_ns < watch->held.start_ns &&
           probe->looked_ns < watch->asked_ns + HOLD_NS &&
           (!probe_obstacle(probe) || (probe->memory_error && probe_is_unheard(probe)));
}

static void release_held(struct watch *watch) {
    const struct probe *probe = &watch->probe;
    const struct stall_question *question = &watch->held;
    if (!question->stall)
        return;
    const uint64_t end_ns = goes_on(probe, question) ? monotonic_ns() : question->end_ns;
    const struct inquiry inquiry = {
        .question = *question,
        .end_ns = end_ns,
        .split = schedule_split(&probe->schedule, question->start_ns, end_ns, question->gc_ns,
                                watch->context->settings.threshold_ns),
        .obstacle = end_ns < watch->made_ns ? "It was over before the collector saw the process."
                                            : probe_obstacle(probe),
    };
    analyst_ask(watch->context->analyst, probe->book, &inquiry);
    watch->held.stall = 0;
}

uint64_t watch_tick(struct watch *watch, uint64_t now_ns) {
    if (now_ns >= watch->due_ns)
        look(watch);
    if (watch->held.stall && !is_worth_holding(watch))
        release_held(watch);
    return watch->due_ns;
}

void watch_nudge(struct watch *watch) {
    watch->due_ns = 0;
}

void watch_ask(struct watch *watch, const struct stall_question *question) {
    look(watch);
    release_held(watch);
    watch->held = *question;
    watch->asked_ns = monotonic_ns();
    if (!is_worth_holding(watch))
        release_held(watch);
}

void watch_end(struct watch *watch) {
    release_held(watch);
    probe_close(&watch->probe);
    ring_link_clear(&watch->link);
    g_free(watch);
}
