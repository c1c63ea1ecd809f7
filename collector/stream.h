// The pipeline that every source of events feeds: a stream takes one loop's events, and stores
// their totals, their stalls and the events themselves. A stream belongs to one thread.
// Times are on the source's clock, the one that store_options.origin_ns is on.
#pragma once

#include "collector/store.h"
#include "schemas/loop_state.h"

// Any string may be NULL, and all are copied.
struct process_info {
    uint64_t key; // Loops with the same key share a process.
    int32_t pid;
    int32_t parent_pid; // 0 if unknown.
    const char *program, *script, *runtime;
};

struct loop_info {
    struct process_info process;
    int32_t tid;
    enum role role;
    const char *libuv;
    enum phase_order phase_order;
    bool queues_traced;
};

struct site_info {
    enum callback_kind kind;
    const char *function, *module;
    uint64_t module_offset;
};

struct stream_options; // For live sources; NULL keeps every event and tells nobody of stalls.
struct stream;

// The loop gets its row when its first state comes.
struct stream *stream_open(struct store *store, const struct loop_info *info,
                           const struct stream_options *options);
// The loop is known to have stayed as it was until `end_ns`; 0 means its last event. A stall that
// is under way is stored as ongoing. Accepts NULL.
void stream_close(struct stream *stream, uint64_t end_ns);

int64_t stream_loop_id(const struct stream *stream);

// These may come at any time, and again when more is known.
void stream_describe(struct stream *stream, const struct loop_info *info);
void stream_describe_site(struct stream *stream, uint32_t site, const struct site_info *info);
void stream_degrade(struct stream *stream, const char *feature, const char *reason);

// Events count only once the stream has a state: from here or from a SYNC among them, at first
// and after each loss. A stream that has one ignores another.
void stream_sync(struct stream *stream, const struct loop_state *state);
void stream_lose(struct stream *stream, uint64_t event_count);

// Takes whole events; any words are safe. Returns `end`, or the place just after a SWITCH, whose
// operand it puts in `slot` (unless NULL): the words that follow belong to that loop's stream.
const uint32_t *stream_feed(struct stream *stream, const uint32_t *words, const uint32_t *end,
                            uint32_t *slot);
// Takes one event. A time before the previous event's counts as the same time.
void stream_add(struct stream *stream, const struct event *event, uint64_t time_ns);
