// A screen. It reads in `work`, draws what it has read in `draw`, and takes actions in `act`.
#pragma once

#include "viewer/tui/model.h"

enum screen {
    SCREEN_TIMELINE,
    SCREEN_CULPRITS,
    SCREEN_POOL,
    SCREEN_LOOPS,
    SCREEN_HANDLES, // Those up to here are the tabs.
    SCREEN_ITERATION,
    SCREEN_FLAME,
    SCREEN_TOP,
    SCREEN_HELP,
    SCREEN_COUNT,
    TAB_COUNT = SCREEN_HANDLES + 1,
};

// What is left to do after `act`.
enum outcome { OUTCOME_IGNORED, OUTCOME_DONE, OUTCOME_TIMELINE, OUTCOME_ITERATION, OUTCOME_FLAME };

struct hint {
    const char *keys, *label;
    enum action action; // What a click on it does.
};

// Each screen's own struct begins with this one, and starts as zeros.
struct view {
    const struct view_ops *ops;
    struct list list;
};

struct view_ops {
    size_t size;
    const struct hint *hints; // The most useful first; ends with {0}.
    // Comes before each draw. Stops soon after the deadline, and returns true if there is more.
    bool (*work)(struct view *view, struct model *model, uint64_t deadline_ns);
    void (*draw)(const struct view *view, const struct model *model, struct canvas *canvas);
    enum outcome (*act)(struct view *view, struct model *model, struct command command);
    // The rest may be NULL. With `row_text` (for g_free), a search looks through the list's rows.
    char *(*row_text)(const struct view *view, const struct model *model, int64_t row);
    void (*clear)(struct view *view);
};

extern const struct view_ops timeline_ops, culprits_ops, pool_ops, loops_ops, handles_ops,
    iteration_ops, flame_ops, top_ops, help_ops;
