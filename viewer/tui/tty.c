#include "viewer/tui/tty.h"

#include <curses.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

enum { ESCAPE_DELAY_MS = 10, FIRST_SOLID_PAIR = 9 };

// ncurses itself gives the terminal back for Ctrl-Z, and takes it again afterwards.
static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                    SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                    SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};

static struct {
    SCREEN *screen;
    bool colour, ascii;
    struct termios modes;
    char farewell[256]; // Undoes what ncurses has switched on.
    struct sigaction earlier[G_N_ELEMENTS(fatal_signals)];
} tty;

// endwin is not safe in a signal handler, so this does its work with two system calls.
static void restore_and_die(int number) {
    if (!isendwin()) {
        const ssize_t written = write(STDOUT_FILENO, tty.farewell, strlen(tty.farewell));
        (void)written;
        tcsetattr(STDIN_FILENO, TCSANOW, &tty.modes);
    }
    raise(number);
}

static void catch_fatal_signals() {
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++) {
        sigaction(fatal_signals[i], nullptr, &tty.earlier[i]);
        if (tty.earlier[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, nullptr);
    }
}

static void release_fatal_signals() {
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &tty.earlier[i], nullptr);
}

static void compose_farewell(bool mouse) {
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    g_strlcpy(tty.farewell, mouse ? "\033[?1006;1000l" : "", sizeof tty.farewell);
    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        // What follows "$<" is a delay for ncurses to make, not text for the terminal.
        g_autofree char *text = sequence ? g_strndup(sequence, strcspn(sequence, "$")) : nullptr;
        g_strlcat(tty.farewell, text ? text : "", sizeof tty.farewell);
    }
}

// Text keeps the terminal's own background, so that it suits a light theme and a dark one alike.
static void make_colour_pairs() {
    tty.colour = tty.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short colour = 0; tty.colour && colour < 8; colour++) {
        const bool dark = colour == COLOR_RED || colour == COLOR_BLUE || colour == COLOR_MAGENTA;
        const short white = COLORS >= 16 ? COLOR_WHITE + 8 : COLOR_WHITE;
        init_pair((short)(1 + colour), colour, -1);
        init_pair((short)(FIRST_SOLID_PAIR + colour), dark ? white : COLOR_BLACK, colour);
    }
}

int tty_open(struct error *err) {
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &tty.modes) < 0)
        return error_set(err, "there is no terminal to draw on");
    const struct terminal abilities = terminal_of(stdout);
    tty.colour = abilities.colour;
    tty.ascii = abilities.ascii;
    unsetenv("LINES"); // Stale ones would fix the size for good.
    unsetenv("COLUMNS");
    catch_fatal_signals();
    int status; // Asked first, because newterm leaks when it fails.
    if (setupterm(nullptr, STDOUT_FILENO, &status) == OK && del_curterm(cur_term) == OK)
        tty.screen = newterm(nullptr, stdout, stdin);
    if (!tty.screen || !tigetstr("cup")) {
        tty_close();
        const char *name = getenv("TERM");
        return error_set(err, "this terminal (TERM=%s) is unknown or cannot draw a full screen",
                         name ? name : "");
    }
    compose_farewell(mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr) != 0);
    mouseinterval(0);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    typeahead(-1);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    make_colour_pairs();
    return 0;
}

void tty_close() {
    if (tty.screen) {
        endwin();
        delscreen(tty.screen);
    }
    tty.screen = nullptr;
    release_fatal_signals();
}

struct canvas *tty_canvas() {
    return canvas_open(COLS, LINES, tty.ascii);
}

static void show_cell(const struct cell *cell, int x, int y) {
    const struct ink_style style = ink_style((enum ink)cell->ink);
    const bool coloured = tty.colour && style.colour >= 0;
    attr_t attributes = style.bold ? A_BOLD : style.dim ? A_DIM : A_NORMAL;
    if (cell->selected) // Many terminals show bold black as grey.
        attributes = coloured ? A_NORMAL : attributes | A_REVERSE;
    const int pair = coloured ? (cell->selected ? FIRST_SOLID_PAIR : 1) + style.colour : 0;

    wchar_t characters[CCHARW_MAX + 1] = {};
    const char *at = cell->glyph;
    for (int i = 0; *at && i < CCHARW_MAX; i++, at = g_utf8_next_char(at))
        characters[i] = (wchar_t)g_utf8_get_char(at);
    cchar_t glyph;
    if (setcchar(&glyph, characters, attributes, (short)pair, nullptr) == OK)
        mvadd_wch(y, x, &glyph);
}

void tty_show(const struct canvas *canvas) {
    erase();
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width; x++) {
            const struct cell *cell = &canvas->cells[y * canvas->width + x];
            if (cell->glyph[0])
                show_cell(cell, x, y);
        }
    }
    refresh();
}

static enum tty_event read_mouse(struct input *input) {
    MEVENT event;
    if (getmouse(&event) != OK)
        return TTY_TIMEOUT;
    *input = (struct input){event.bstate & BUTTON1_PRESSED   ? PRESS_CLICK
                            : event.bstate & BUTTON4_PRESSED ? PRESS_WHEEL_UP
                            : event.bstate & BUTTON5_PRESSED ? PRESS_WHEEL_DOWN
                                                             : 0,
                            event.x, event.y};
    return input->key ? TTY_INPUT : TTY_TIMEOUT;
}

static enum tty_event read_function_key(wint_t code, struct input *input) {
    static const uint32_t keys[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_F(1), PRESS_F1},     {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
    };
    if (code == KEY_MOUSE)
        return read_mouse(input);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i][0] == code) {
            *input = (struct input){.key = keys[i][1]};
            return TTY_INPUT;
        }
    }
    return TTY_REDRAW; // KEY_RESIZE among them.
}

// Under nohup no signal tells of it, and every read would fail at once.
static bool hung_up() {
    struct pollfd watch = {.fd = STDIN_FILENO};
    return poll(&watch, 1, 0) > 0;
}

enum tty_event tty_read(int timeout_ms, struct input *input) {
    timeout(timeout_ms);
    wint_t code;
    const int kind = get_wch(&code);
    if (kind == ERR)
        return hung_up() ? TTY_GONE : TTY_TIMEOUT;
    if (kind == KEY_CODE_YES)
        return read_function_key(code, input);
    if (code == CONTROL('L')) {
        clearok(curscr, TRUE);
        return TTY_REDRAW;
    }
    *input = (struct input){.key = code == '\b' ? PRESS_BACKSPACE : code};
    return TTY_INPUT;
}
