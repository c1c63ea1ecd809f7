#include "viewer/tui/input.h"

#include <glib.h>

static const struct binding {
    enum action action;
    uint32_t keys[3];
} bindings[] = {
    {ACTION_UP, {PRESS_UP, 'k', CONTROL('P')}},
    {ACTION_DOWN, {PRESS_DOWN, 'j', CONTROL('N')}},
    {ACTION_LEFT, {PRESS_LEFT, 'h'}},
    {ACTION_RIGHT, {PRESS_RIGHT, 'l'}},
    {ACTION_PAGE_UP, {PRESS_PAGE_UP, CONTROL('B')}},
    {ACTION_PAGE_DOWN, {PRESS_PAGE_DOWN, CONTROL('F')}},
    {ACTION_FIRST, {PRESS_HOME, 'g'}},
    {ACTION_LAST, {PRESS_END, 'G'}},
    {ACTION_OPEN, {PRESS_ENTER}},
    {ACTION_BACK, {PRESS_ESCAPE, PRESS_BACKSPACE}},
    {ACTION_FOLD, {' '}},
    {ACTION_ZOOM_IN, {'+', '='}},
    {ACTION_ZOOM_OUT, {'-', '_'}},
    {ACTION_ZOOM_RESET, {'0'}},
    {ACTION_NEXT, {'n'}},
    {ACTION_PREVIOUS, {'N'}},
    {ACTION_WORST, {'w'}},
    {ACTION_NEXT_ITERATION, {']'}},
    {ACTION_PREVIOUS_ITERATION, {'['}},
    {ACTION_SEARCH, {'/'}},
    {ACTION_GO_TO, {':'}},
    {ACTION_SORT, {'s'}},
    {ACTION_FLAME, {'f'}},
    {ACTION_NEXT_TAB, {'\t'}},
    {ACTION_PREVIOUS_TAB, {PRESS_BACK_TAB}},
    {ACTION_HELP, {'?', PRESS_F1}},
    {ACTION_QUIT, {'q', 'Q'}},
    {ACTION_CLICK, {PRESS_CLICK}},
    {ACTION_WHEEL_UP, {PRESS_WHEEL_UP}},
    {ACTION_WHEEL_DOWN, {PRESS_WHEEL_DOWN}},
};

struct command command_of(struct input input) {
    if (input.key >= '1' && input.key <= '9')
        return (struct command){ACTION_TAB, (int)input.key - '1', 0};
    for (size_t i = 0; input.key && i < G_N_ELEMENTS(bindings); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(bindings[i].keys); k++) {
            if (bindings[i].keys[k] == input.key)
                return (struct command){bindings[i].action, input.x, input.y};
        }
    }
    return (struct command){ACTION_NONE, 0, 0};
}
