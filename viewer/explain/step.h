// The tree of steps. It stays small however long the run: a step that is added may be dropped,
// counted as a repeat, or push an earlier one out.
#pragma once

#include "schemas/notes.h"
#include "viewer/scan.h"

enum step_type {
    STEP_ROOT,
    STEP_ITERATION, // count: its number.
    STEP_PHASE,     // detail: enum phase.
    STEP_WAIT,      // detail, count and value as in struct span; so for the next three.
    STEP_CALLBACK,
    STEP_DRAIN,
    STEP_NESTED_RUN,
    STEP_SCRIPT, // A module's top level.
    STEP_TASK,
    STEP_QUEUES,
    STEP_CANCELS,
    STEP_PRINTS, // detail: the descriptor; value: enum write_route; count: bytes left out.
    STEP_EXITS,
    STEP_THROWS,
    STEP_QUIET,   // count iterations from number `value`, in which nothing matters.
    STEP_REPEATS, // count more steps like the one before.
    STEP_OMITTED, // count steps past the limit.
    STEP_GAP,     // count events were lost.
    STEP_END,     // These last two come with their words in `text` and `remark`.
    STEP_HOLDS,
};

enum weight {
    WEIGHT_HOUSEKEEPING,
    WEIGHT_CONTEXT, // Shown only beside something that matters.
    WEIGHT_MATTERS,
};

struct place {
    struct code_place code;
    const char *api; // What it calls there, such as "readFile"; may be empty.
    bool under_top_level;
};

struct task {
    uint64_t id, serial, delay_ms, due_ns;
    enum task_kind kind;
    enum task_origin origin;
    bool woken;
    const struct place *place, *wake_place; // NULL if unknown.
    const char *type, *function;            // May be empty.
};

// What held the thread while a timer was due.
struct blocker {
    enum step_type type;
    uint32_t detail;
    uint64_t task_id, start_ns, end_ns;
};

enum race_outcome { RACE_NONE, RACE_TIMER_WON, RACE_IMMEDIATE_WON, RACE_IMPOSSIBLE };

// A timer against an immediate. Durations count from the call that set the timer.
struct race {
    enum race_outcome outcome;
    enum phase queued_in;
    uint64_t rival_id, due_after_ns, looked_after_ns, noting_ns;
};

// What only timers, immediates and pool jobs have.
struct timing {
    struct race race;
    struct blocker blocker; // Its type is STEP_ROOT if there is none.
    bool has_job;
    struct scan_job job;
};

struct step {
    enum step_type type;
    enum weight weight;
    uint32_t detail;
    bool unfinished;
    bool for_unreferenced; // Of a wait: no timer was keeping the loop alive.
    uint64_t start_ns, end_ns, count;
    int64_t value;
    uint64_t waiting_ns, lines; // With those below it.
    uint64_t tasks;             // Of a drain: the jobs that were followed.
    const struct place *place;
    struct task task;
    struct timing *timing; // Owned, as are the next two; each may be NULL.
    GString *text;
    char *remark;

    GList link; // In its parent's children.
    GQueue children;
    uint64_t rows, shape;
    bool full;       // Further children are kept only while they are among the last.
    bool disposable; // It came after its parent was full.
};

struct tree {
    struct step *root;
    bool all;
    uint64_t row_limit, rows;
    bool omitted; // The limit has cost something.
};

struct step *step_new(enum step_type type, enum weight weight);
void step_free(struct step *step); // With all below it; accepts NULL.
struct timing *step_timing(struct step *step);

static inline struct step *step_at(const GList *link) {
    return link ? link->data : nullptr;
}

static inline struct step *step_first(const struct step *parent) {
    return step_at(parent->children.head);
}

static inline struct step *step_last(const struct step *parent) {
    return step_at(parent->children.tail);
}

static inline struct step *step_next(const struct step *step) {
    return step_at(step->link.next);
}

// Takes a finished step, which the caller must not use again.
void tree_add(struct tree *tree, struct step *parent, struct step *child);
