// One loop's run, read from its events and notes into a tree of steps.
#pragma once

#include "viewer/explain/explain.h"
#include "viewer/explain/races.h"
#include "viewer/explain/step.h"

enum { HEADLINE_LINES = 16, RECENT_BLOCKERS = 32 };

// How far the loop had got when its events stopped.
enum loop_end {
    END_NEVER_RAN,
    END_RUNNING,
    END_WAITING,
    END_NOTHING_LEFT,
    END_RETURNED_ALIVE,
    END_EXIT_CALLED,
    END_UNCAUGHT,
    END_UNKNOWN, // The last events were lost.
};

struct story {
    struct trace *trace;
    const struct loop *loop;
    const struct place_finder *finder;
    struct tree tree;
    enum loop_end end;
    GHashTable *holders; // struct task by serial: the timers and handles that keep the loop alive.
    GPtrArray *first_lines; // The first HEADLINE_LINES that it printed.
    struct races races;
    uint64_t unfollowed_from; // The iteration in which tasks first came too fast; or UINT64_MAX.

    // For the reading alone.
    GPtrArray *open; // Steps, from the root inwards.
    uint64_t iteration, now_ns, previous_event_ns, woke_ns, noting_ns;
    bool tearing_down; // Node runs its loop a single turn at a time only to close its handles.
    bool timer_holds;  // A referenced timer is active.
    bool has_job;
    struct scan_job job; // Delivered to the next callback.
    struct blocker blockers[RECENT_BLOCKERS];
    size_t blocker_count;
    GPtrArray *places;         // By id.
    GHashTable *native_places; // By module and offsets.
    const struct place *native_caller;
    GStringChunk *strings;
    bool headline_has_latest; // The latest line is among first_lines.
};

struct story *story_read(struct trace *trace, const struct loop *loop,
                         const struct explain_options *options);
void story_free(struct story *story);

static inline bool story_is_node(const struct story *story) {
    return story->loop->runtime && *story->loop->runtime;
}

// Between story.c, which follows the loop, and story_notes.c, which follows the notes.
struct step *story_top(const struct story *story);
struct step *story_parent(struct story *story); // The top, with a phase opened if there is none.
void story_open(struct story *story, struct step *step);
void story_close(struct story *story);
void story_find_blocker(struct story *story, struct step *timer, uint64_t due_ns);
void story_take_note(struct story *story, const struct event *note);
const struct place *story_native_place(struct story *story, const char *module,
                                       const uint64_t *offsets, size_t count);
