// Gets the stacks of one thread out of its process: the copies that its timer made, or one read
// from outside while it stands still.
#pragma once

#include "collector/stacks/capture.h"
#include "collector/stacks/ring_link.h"
#include "collector/stacks/task.h"

// What the readers of one thread of the sampler share.
struct reading_room {
    struct symbols *symbols;
    struct stack_sample sample;
};

struct stack_reader {
    struct reading_room *room;
    struct task *task;
    struct native_process *process;
    struct v8_reader *v8;
    bool sought_v8;
    size_t stack_bytes; // Of the latest timer sample.
};

void stack_reader_close(struct stack_reader *reader);

// Whether stacks can be made sense of. The task's memory must be open.
bool stack_reader_ready(struct stack_reader *reader, const struct ring_view *view);

// Each of these fills room->sample.
bool fetch_timer_sample(struct stack_reader *reader, const struct ring_view *view, uint64_t number);
bool fetch_still_stack(struct stack_reader *reader, const struct ring_view *view,
                       const struct task_call *call);
// JavaScript frames stand still under a native call, even one that computes.
bool fetch_stack_under_native_call(struct stack_reader *reader, const struct ring_view *view);

// Fills the capture's stack from room->sample. `gc` is the isolate's sequence now.
bool decode_fetched(struct stack_reader *reader, struct gc_sequence gc, struct capture *capture);
