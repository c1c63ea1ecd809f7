// Sends a thread's events to LTTng, and with them what a reader needs in order to start anywhere.
#include "tracer/lttng/provider.h"

#include "common/units.h"

#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracer/lttng/provider_tracepoints.h"

#include <stdlib.h>
#include <sys/stat.h>

// A reader that has lost events is blind until the next state. That comes sooner than a stall of
// the default length can end, so such a stall is found even if its beginning was lost.
enum { STATE_EVERY_EVENTS = 512, STATE_EVERY_MS = 25, DESCRIPTION_EVERY_MS = 1000 };

struct sender {
    struct stamp stamp;
    bool reader_has_state;
    uint32_t state_sequence;
    uint64_t state_ns, description_ns;
    // What has been described since description_ns.
    bool thread_described;
    uint32_t role, queues_traced, sites, degraded;
    struct file_mark modules[RING_MAX_MODULES];
};

static thread_local struct sender this_sender;

#define SEND(name, sender, ring, subject)                                                          \
    do {                                                                                           \
        lttng_ust_tracepoint(uvtrace, name, &(sender)->stamp, ring, subject);                      \
        (sender)->stamp.sequence++;                                                                \
    } while (0)

static void send_state(struct sender *sender, const struct ring_header *ring) {
    uint64_t operands[EVENT_MAX_OPERANDS];
    state_to_operands(&ring->state, operands);
    SEND(state, sender, ring, operands);
    sender->reader_has_state = true;
    sender->state_sequence = sender->stamp.sequence;
    sender->state_ns = sender->stamp.time_ns;
}

static void send_site(struct sender *sender, const struct ring_header *ring, uint32_t number) {
    struct site_description site = {number, ""};
    const uint32_t module = ring->sites[number].module;
    if (module < RING_MAX_MODULES) {
        site.module = ring->modules[module];
        struct file_mark *mark = &sender->modules[module];
        struct stat file;
        if (!mark->bytes && stat(site.module, &file) == 0)
            *mark = (struct file_mark){(uint64_t)file.st_size, (uint64_t)file.st_mtime};
        site.file = *mark;
    }
    SEND(site, sender, ring, &site);
}

static void describe_what_is_new(struct sender *sender, const struct ring_header *ring) {
    if (!sender->thread_described || sender->role != ring->role ||
        sender->queues_traced != ring->queues_traced) {
        sender->thread_described = true;
        sender->role = ring->role;
        sender->queues_traced = ring->queues_traced;
        SEND(thread, sender, ring, &ring->identity);
    }
    for (; sender->sites < ring->site_count && sender->sites < SITE_COUNT; sender->sites++)
        send_site(sender, ring, sender->sites);
    for (; sender->degraded < ring->degraded_count && sender->degraded < RING_MAX_DEGRADED;
         sender->degraded++)
        SEND(degraded, sender, ring, &ring->degraded[sender->degraded]);
}

static void describe_again(struct sender *sender) {
    sender->thread_described = false;
    sender->sites = sender->degraded = 0;
    sender->description_ns = sender->stamp.time_ns;
}

static void send_event(struct sender *sender, const struct ring_header *ring,
                       const struct event *event) {
#define AS_CASE(symbol, id, name)                                                                  \
    case EVENT_##symbol:                                                                           \
        SEND(name, sender, ring, event);                                                           \
        break;
    switch (event->kind) { EVENT_KINDS(AS_CASE) }
}

static void tap(struct thread *thread, const struct event *event, uint64_t ticks) {
    struct sender *sender = &this_sender;
    const struct ring_header *ring = thread->ring;
    const uint64_t now_ns = sender->stamp.time_ns = ticks << TICK_SHIFT;
    // A session that wants only some kinds of event gets them, with no state around them.
    if (!lttng_ust_tracepoint_enabled(uvtrace, state)) {
        sender->reader_has_state = false;
        describe_again(sender);
    } else {
        if (!sender->reader_has_state || now_ns - sender->state_ns >= STATE_EVERY_MS * NS_PER_MS ||
            sender->stamp.sequence - sender->state_sequence >= STATE_EVERY_EVENTS)
            send_state(sender, ring);
        if (now_ns - sender->description_ns >= DESCRIPTION_EVERY_MS * NS_PER_MS ||
            event->kind == EVENT_END)
            describe_again(sender);
        describe_what_is_new(sender, ring);
    }
    send_event(sender, ring, event);
    if (event->kind == EVENT_SWITCH)
        sender->reader_has_state = false;
}

static void thread_started(struct thread *thread) {
    const struct ring_identity *identity = &thread->ring->identity;
    const char *tag = getenv(LTTNG_TAG_VARIABLE);
    const uint64_t mixed =
        identity->process_key + (uint64_t)identity->tid * 0x9e3779b1 + identity->start_ticks;
    this_sender = (struct sender){
        .stamp = {.thread = (uint32_t)mixed, .tag = tag ? strtoull(tag, nullptr, 10) : 0}};
}

[[gnu::visibility("default")]] const struct provider uvtrace_lttng_provider = {
    RING_MAGIC, sizeof(struct ring_header), thread_started, tap};
