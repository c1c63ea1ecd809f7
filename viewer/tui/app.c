#include "viewer/tui/app.h"

#include "viewer/tui/chrome.h"
#include "viewer/tui/opening.h"
#include "viewer/tui/search.h"

enum { MIN_WIDTH = 40, MIN_HEIGHT = 10, MAX_ANSWER_BYTES = 256, NO_STEP = 2 };

struct app {
    struct model model;
    struct view *views[SCREEN_COUNT];
    enum screen trail[SCREEN_COUNT]; // Esc goes back along it. No screen is in it twice.
    int depth;                       // The place in it of the screen that is shown.
    enum action prompt;              // ACTION_SEARCH or ACTION_GO_TO while one is open.
    GString *answer;
    struct search *search;
    int search_step; // To take once the search has been done; NO_STEP for none.
    GArray *buttons;
    struct error failure; // Of the latest refresh.
};

static enum screen current_screen(const struct app *app) {
    return app->trail[app->depth];
}

static struct view *current_view(const struct app *app) {
    return app->views[current_screen(app)];
}

// The tab, or top, that the current screen was opened from.
static enum screen current_tab(const struct app *app) {
    int depth = app->depth;
    while (depth > 0 && app->trail[depth] >= TAB_COUNT)
        depth--;
    return app->trail[depth];
}

static void show(struct app *app, enum screen screen) {
    if (!app->model.loop.id && screen != SCREEN_HELP)
        return;
    // The timeline lies under the other tabs, and whatever was opened from it closes.
    if (screen < TAB_COUNT) {
        app->depth = app->trail[0] == SCREEN_TOP;
        app->trail[app->depth] = SCREEN_TIMELINE;
    }
    int depth = 0;
    while (depth <= app->depth && app->trail[depth] != screen)
        depth++;
    app->trail[app->depth = depth] = screen;
}

struct app *app_open(const char *path, const struct tui_options *options, struct error *err) {
    static const struct view_ops *const ops[SCREEN_COUNT] = {
        &timeline_ops,  &culprits_ops, &pool_ops, &loops_ops, &handles_ops,
        &iteration_ops, &flame_ops,    &top_ops,  &help_ops};
    struct app *app = g_new0(struct app, 1);
    for (enum screen screen = 0; screen < SCREEN_COUNT; screen++) {
        app->views[screen] = g_malloc0(ops[screen]->size);
        app->views[screen]->ops = ops[screen];
    }
    app->trail[0] = options->top ? SCREEN_TOP : SCREEN_TIMELINE;
    app->answer = g_string_new(nullptr);
    app->search_step = NO_STEP;
    app->buttons = g_array_new(FALSE, FALSE, sizeof(struct button));
    app->model.unix_now_ns = (uint64_t)g_get_real_time() * NS_PER_US;
    app->model.trace = trace_open(path, err);
    if (app->model.trace && model_open_at(&app->model, options, err) == 0)
        return app;
    app_close(app);
    return nullptr;
}

void app_close(struct app *app) {
    if (!app)
        return;
    for (enum screen screen = 0; screen < SCREEN_COUNT; screen++) {
        if (app->views[screen]->ops->clear)
            app->views[screen]->ops->clear(app->views[screen]);
        g_free(app->views[screen]);
    }
    search_close(app->search);
    model_clear(&app->model);
    trace_close(app->model.trace);
    g_string_free(app->answer, TRUE);
    g_array_unref(app->buttons);
    g_free(app);
}

bool app_refresh(struct app *app, uint64_t unix_now_ns) {
    struct model *model = &app->model;
    const bool ticked = model->unix_now_ns / NS_PER_S != unix_now_ns / NS_PER_S;
    model->unix_now_ns = unix_now_ns;
    if (!trace_changed(model->trace))
        return ticked && !trace_info(model->trace)->complete;
    *app->failure.text = '\0';
    trace_refresh(model->trace, &app->failure);
    model_reload(model, current_tab(app) == SCREEN_TOP && current_screen(app) != SCREEN_FLAME);
    return true;
}

// A jump shows in the screen that is open if that follows the selection, or else in the timeline.
static void show_selection(struct app *app, bool moved) {
    if (moved && current_screen(app) != SCREEN_ITERATION && current_screen(app) != SCREEN_FLAME)
        show(app, SCREEN_TIMELINE);
}

static bool has_room(int width, int height) {
    return width >= MIN_WIDTH && height >= MIN_HEIGHT;
}

static bool needs_loop(const struct app *app) {
    return current_screen(app) != SCREEN_TOP && current_screen(app) != SCREEN_HELP;
}

static bool can_show(const struct app *app) {
    return app->model.body.height > 0 && (app->model.loop.id || !needs_loop(app));
}

bool app_work(struct app *app, int width, int height, uint64_t deadline_ns) {
    struct model *model = &app->model;
    const int top_rows = needs_loop(app) ? 2 : 1;
    model->body =
        (struct area){0, top_rows, width, has_room(width, height) ? height - top_rows - 1 : 0};
    if (!can_show(app))
        return false;
    if (app->search_step != NO_STEP && !search_work(app->search, model, deadline_ns)) {
        show_selection(app, search_step(app->search, model, app->search_step));
        app->search_step = NO_STEP;
    }
    struct view *view = current_view(app);
    return view->ops->work(view, model, deadline_ns) || app->search_step != NO_STEP;
}

static void draw_last_line(struct app *app, struct canvas *canvas) {
    struct error failure = app->failure;
    const struct view *view = current_view(app);
    if (app->prompt == ACTION_GO_TO)
        draw_prompt(canvas, "go to iteration or time: ", app->answer->str);
    else if (app->prompt == ACTION_SEARCH)
        draw_prompt(canvas,
                    view->ops->row_text ? "search: " : "search for function, file or request: ",
                    app->answer->str);
    else if (*failure.text || trace_check(app->model.trace, &failure) < 0)
        canvas_text(canvas, 1, canvas->height - 1, canvas->width, INK_BAD,
                    g_strdelimit(failure.text, "\n", ' '));
    else if (app->search_step != NO_STEP)
        canvas_text(canvas, 1, canvas->height - 1, canvas->width, INK_DIM, "searching…");
    else
        draw_hints(canvas, &app->model, view->ops->hints, app->search != nullptr, app->buttons);
}

void app_draw(struct app *app, struct canvas *canvas) {
    const struct model *model = &app->model;
    struct area area = {0, 0, canvas->width, canvas->height};
    g_array_set_size(app->buttons, 0);
    if (!has_room(canvas->width, canvas->height)) {
        draw_paragraph(canvas, &area, INK_PLAIN, "The window is too small: it takes 40 by 10.");
        return;
    }
    draw_tabs(canvas, model, current_tab(app), app->buttons);
    if (needs_loop(app) && model->loop.id)
        draw_loop_summary(canvas, model);
    area = inset(model->body);
    if (can_show(app))
        current_view(app)->ops->draw(current_view(app), model, canvas);
    else
        draw_paragraph(canvas, &area, INK_DIM, "Waiting for the first event loop…");
    draw_last_line(app, canvas);
}

static void search_rows(struct app *app, int direction) {
    struct view *view = current_view(app);
    struct list *list = &view->list;
    for (int64_t i = 0; i < list->count; i++) {
        const int64_t distance = direction ? direction * (i + 1) : i;
        const int64_t row = (list->selected + distance + list->count) % list->count;
        g_autofree char *text = view->ops->row_text(view, &app->model, row);
        if (search_matches(app->search, text)) {
            list_jump(list, row);
            view->ops->act(view, &app->model, (struct command){ACTION_STAY, 0, 0});
            return;
        }
    }
    model_say(&app->model, "no row matches '%s'", search_query(app->search));
}

static void step(struct app *app, int direction) {
    if (app->search && current_view(app)->ops->row_text)
        search_rows(app, direction);
    else if (app->search)
        app->search_step = direction;
    else if (current_screen(app) != SCREEN_TOP)
        show_selection(app, model_select_next_stall(&app->model, direction));
}

static void end_search(struct app *app) {
    g_clear_pointer(&app->search, search_close);
    app->search_step = NO_STEP;
}

static void take_answer(struct app *app) {
    const char *answer = g_strstrip(app->answer->str);
    if (app->prompt == ACTION_SEARCH)
        end_search(app);
    if (app->prompt == ACTION_SEARCH && *answer) {
        app->search = search_open(answer);
        step(app, 0);
    } else if (*answer) {
        show_selection(app, model_go_to(&app->model, answer));
    }
}

static void type_into_prompt(struct app *app, uint32_t key) {
    GString *answer = app->answer;
    if (key == PRESS_ENTER)
        take_answer(app);
    if (key == PRESS_ENTER || key == PRESS_ESCAPE || (key == PRESS_BACKSPACE && !answer->len))
        app->prompt = ACTION_NONE;
    else if (key == PRESS_BACKSPACE)
        g_string_truncate(answer,
                          (size_t)(g_utf8_prev_char(answer->str + answer->len) - answer->str));
    else if (key == CONTROL('U') || key == CONTROL('W'))
        g_string_truncate(answer, 0);
    else if (key < PRESS_UP && g_unichar_isprint(key) && answer->len < MAX_ANSWER_BYTES)
        g_string_append_unichar(answer, key);
}

static void go_back(struct app *app) {
    if (app->search && current_screen(app) == current_tab(app))
        end_search(app);
    else if (app->depth > 0)
        app->depth--;
}

static void act_on_loop(struct app *app, struct command command) {
    struct model *model = &app->model;
    const int tab = (int)current_tab(app);
    switch (command.action) {
    case ACTION_TAB:
        if (command.x < TAB_COUNT)
            show(app, (enum screen)command.x);
        break;
    case ACTION_NEXT_TAB:
    case ACTION_PREVIOUS_TAB:
        show(app, (enum screen)((tab + (command.action == ACTION_NEXT_TAB ? 1 : TAB_COUNT - 1)) %
                                TAB_COUNT));
        break;
    case ACTION_WORST:
        model_select_worst(model);
        show_selection(app, true);
        break;
    case ACTION_NEXT_ITERATION:
    case ACTION_PREVIOUS_ITERATION:
        show_selection(app, model_select_next_iteration(
                                model, command.action == ACTION_NEXT_ITERATION ? 1 : -1));
        break;
    case ACTION_FLAME:
        show(app, SCREEN_FLAME);
        break;
    case ACTION_GO_TO:
        app->prompt = ACTION_GO_TO;
        break;
    default:
        break;
    }
}

static void act_on_app(struct app *app, struct command command) {
    const enum action action = command.action;
    if (action == ACTION_BACK || (current_screen(app) == SCREEN_HELP && action != ACTION_NONE))
        go_back(app);
    else if (action == ACTION_HELP)
        show(app, SCREEN_HELP);
    else if (action == ACTION_SEARCH)
        app->prompt = ACTION_SEARCH;
    else if (action == ACTION_NEXT || action == ACTION_PREVIOUS)
        step(app, action == ACTION_NEXT ? 1 : -1);
    else if (current_tab(app) != SCREEN_TOP)
        act_on_loop(app, command);
    g_string_truncate(app->answer, 0);
}

static struct command command_of_input(const struct app *app, struct input input) {
    for (guint i = 0; input.key == PRESS_CLICK && i < app->buttons->len; i++) {
        const struct button *button = &g_array_index(app->buttons, struct button, i);
        if (area_holds(button->area, input.x, input.y))
            return button->command;
    }
    return command_of(input);
}

bool app_press(struct app *app, struct input input) {
    *app->model.message = '\0';
    if (app->prompt) {
        type_into_prompt(app, input.key);
        return true;
    }
    const struct command command = command_of_input(app, input);
    if (command.action == ACTION_QUIT && current_screen(app) != SCREEN_HELP)
        return false;
    if (!can_show(app))
        return command.action != ACTION_QUIT;
    struct view *view = current_view(app);
    const enum outcome outcome = view->ops->act(view, &app->model, command);
    if (outcome == OUTCOME_IGNORED)
        act_on_app(app, command);
    else if (outcome != OUTCOME_DONE)
        show(app, outcome == OUTCOME_TIMELINE    ? SCREEN_TIMELINE
                  : outcome == OUTCOME_ITERATION ? SCREEN_ITERATION
                                                 : SCREEN_FLAME);
    return true;
}
