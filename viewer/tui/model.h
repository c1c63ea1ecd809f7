// What all screens share: the trace, the loop that is being looked at, and the selected part of it.
#pragma once

#include "viewer/stalls.h"
#include "viewer/tui/axis.h"
#include "viewer/tui/landmarks.h"
#include "viewer/tui/widgets.h"

enum target_kind {
    TARGET_STARTUP,
    TARGET_STALL, // One that is in no iteration.
    TARGET_ITERATION,
    TARGET_QUIET, // A run of iterations.
    TARGET_LOST,
};

// A part of a loop's run: one row of the timeline.
struct target {
    enum target_kind kind;
    uint64_t first, last; // Its iterations; a stall or a loss has the one before it as both.
    int64_t stall;        // 0 for none, or for the longest one in an iteration.
    uint64_t time_ns;     // When a loss began.
};

static inline struct target iteration_target(uint64_t number) {
    return (struct target){TARGET_ITERATION, number, number, 0, 0};
}
struct target stall_target(const struct stall_mark *mark);
bool same_place(struct target a, struct target b);

// A target, with what the trace knows of it short of its detail.
struct subject {
    struct target target;
    bool placed, summed, has_stall; // Whether `time`, `sums` and `stall` are known.
    struct window time;
    struct iteration sums;
    struct stall stall;
};

struct model {
    struct trace *trace;
    struct loop loop; // Its id is 0 while the trace has no loop.
    struct landmarks marks;
    struct subject subject;
    struct window window; // What the overview and the pool show of the loop's run.
    uint64_t unix_now_ns;
    // Screens keep what they have read until these change.
    uint64_t edition;   // Of the trace and the choice of loop.
    uint64_t selection; // Of the subject.
    struct area body;   // Where screens draw.
    char message[512];  // Stands on the last line until the next key.
};

void model_choose_loop(struct model *model, int64_t loop); // Selects its worst moment.
// After trace_refresh(). With `let_go`, no loop is chosen afterwards, which costs nothing.
void model_reload(struct model *model, bool let_go);
void model_clear(struct model *model);
[[gnu::format(printf, 2, 3)]] void model_say(struct model *model, const char *format, ...);

void model_select(struct model *model, struct target target);
void model_select_worst(struct model *model);
void model_select_stall(struct model *model, int64_t loop, int64_t stall);
// These say why, and return false, if the loop has no such moment.
bool model_select_iteration(struct model *model, uint64_t number);
bool model_select_time(struct model *model, uint64_t time_ns);
bool model_go_to(struct model *model, const char *answer); // An iteration or a time, as typed.
bool model_select_next_iteration(struct model *model, int direction);
bool model_select_next_stall(struct model *model, int direction);

struct window model_bounds(const struct model *model);    // The whole run of the loop.
bool model_zoom(struct model *model, enum action action); // False if it is no zoom or pan.
bool model_is_live(const struct model *model); // The file has a writer that has written lately.
uint64_t model_silence_ns(const struct model *model); // Since the last moment in the file.

// `sums` may pass in what a scan has found for an iteration, to save looking for it again.
struct subject subject_of(const struct model *model, struct target target,
                          const struct iteration *sums);
struct window subject_focus(const struct subject *subject); // Its stall's time, or else its own.
// A span that was still open at the last event, lengthened if its stall shows that it went on.
struct span span_so_far(const struct subject *subject, const struct span *span);
char *subject_title(const struct subject *subject); // "iteration 7,412"; for g_free.
bool slow_iteration(const struct model *model, uint64_t number, struct iteration *sums);
