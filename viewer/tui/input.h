// What the user pressed, and the action that it stands for. Screens see only actions.
#pragma once

#include <stdint.h>

// A key is a Unicode character, or one of these.
enum special_key {
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_F1,
    PRESS_CLICK,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
};

#define CONTROL(letter) ((letter) - 'A' + 1)

struct input {
    uint32_t key;
    int x, y; // Of the mouse.
};

enum action {
    ACTION_NONE,
    ACTION_STAY, // A search has moved the selection.
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_OPEN,
    ACTION_BACK,
    ACTION_FOLD,
    ACTION_ZOOM_IN,
    ACTION_ZOOM_OUT,
    ACTION_ZOOM_RESET,
    ACTION_NEXT,
    ACTION_PREVIOUS,
    ACTION_WORST,
    ACTION_NEXT_ITERATION,
    ACTION_PREVIOUS_ITERATION,
    ACTION_SEARCH,
    ACTION_GO_TO,
    ACTION_SORT,
    ACTION_FLAME,
    ACTION_NEXT_TAB,
    ACTION_PREVIOUS_TAB,
    ACTION_TAB, // The command's x says which.
    ACTION_HELP,
    ACTION_QUIT,
    ACTION_CLICK,
    ACTION_WHEEL_UP,
    ACTION_WHEEL_DOWN,
};

static inline bool is_mouse(enum action action) {
    return action == ACTION_CLICK || action == ACTION_WHEEL_UP || action == ACTION_WHEEL_DOWN;
}

struct command {
    enum action action;
    int x, y;
};

struct command command_of(struct input input);
