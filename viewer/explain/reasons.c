// Why each step ran when it did: the rule that applies, or the times that decided it.
#include "common/units.h"
#include "schemas/names.h"
#include "viewer/explain/words.h"
#include "viewer/wording.h"

struct reason {
    struct narrator *narrator;
    GString *text;
    bool warns;
};

[[gnu::format(printf, 2, 3)]] static void say(struct reason *reason, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (reason->text->len)
        g_string_append(reason->text, "; ");
    g_string_append_vprintf(reason->text, format, arguments);
    va_end(arguments);
}

static void say_once(struct reason *reason, const char *rule) {
    if (g_hash_table_add(reason->narrator->told, (gpointer)rule))
        say(reason, "%s", rule);
}

static const char *letter_or(const struct reason *reason, uint64_t task_id, const char *otherwise) {
    const char *letter = narrator_letter(reason->narrator, task_id);
    return letter ? letter : otherwise;
}

static void explain_wait(struct reason *reason, const struct step *wait) {
    const struct figure timeout = format_duration((uint64_t)MAX(wait->value, 0) * NS_PER_MS);
    const bool for_timer = wait->detail == WAIT_TIMER && wait->value > 0;
    if (for_timer && wait->for_unreferenced)
        say(reason, "for I/O, or %s for an unreferenced timer", timeout.text);
    else if (for_timer)
        say(reason, "%s is due in %s", letter_or(reason, wait->task.id, "the next timer"),
            timeout.text);
    else if (wait->value < 0)
        say(reason, "no timer is set, so it waits for I/O");
    else if (wait->detail != WAIT_UNKNOWN)
        say(reason, "%s", wait_reason_name(wait->detail));
    else
        say(reason, "its timeout is %s", timeout.text);
    if (wait->count && for_timer && !wait->for_unreferenced)
        say(reason, "I/O came first");
}

static void explain_drain(struct reason *reason, const struct step *drain) {
    const struct step *before = step_at(drain->link.prev);
    const bool after_microtasks =
        before && before->type == STEP_DRAIN && before->detail == QUEUE_MICROTASK;
    if (drain->detail == QUEUE_MICROTASK)
        say_once(reason, "microtasks run when no tick is left");
    else if (after_microtasks)
        say_once(reason, "ticks wait until no microtask is left");
    else
        say_once(reason, "ticks run as soon as code returns");
    const bool shown_whole = drain->count <= drain->children.length;
    if (!shown_whole && (drain->count >= 100 || reason->narrator->story->tree.all))
        say(reason, "%s jobs in %s", format_count(drain->count).text,
            format_duration(drain->end_ns - drain->start_ns).text);
    if (drain->count >= drain->tasks + 100)
        say(reason, "%s of them were not followed", format_count(drain->count - drain->tasks).text);
}

static void explain_blocker(struct reason *reason, const struct blocker *blocker) {
    const struct story *story = reason->narrator->story;
    g_autofree char *name = nullptr;
    if (blocker->type == STEP_ROOT)
        return;
    if (blocker->type == STEP_DRAIN)
        name = g_strconcat("the ", queue_label((enum queue)blocker->detail), " drain", nullptr);
    else if (blocker->type == STEP_CALLBACK)
        name = site_label(trace_site(story->trace, story->loop->id, blocker->detail));
    else if (blocker->type == STEP_TASK)
        name = g_strdup(letter_or(reason, blocker->task_id, "an earlier job"));
    else
        name = g_strdup(blocker->type == STEP_SCRIPT ? "the script" : "a nested loop");
    g_string_append_printf(reason->text, ": %s held the thread", name);
}

static void explain_race(struct reason *reason, const struct race *race) {
    const char *rival = letter_or(reason, race->rival_id, "its rival");
    if (race->outcome == RACE_IMPOSSIBLE) {
        say(reason, "always before %s: after %s, check comes before timers", rival,
            phase_name(race->queued_in));
        return;
    }
    reason->warns = true;
    say(reason, "%s a race with %s: it was due %s after it was set, and the loop looked after %s",
        race->outcome == RACE_TIMER_WON ? "won" : "lost", rival,
        format_duration(race->due_after_ns).text, format_duration(race->looked_after_ns).text);
    if (race->outcome == RACE_TIMER_WON &&
        race->looked_after_ns < race->due_after_ns + race->noting_ns)
        say(reason, "explain itself took %s of that, enough to tip it",
            format_duration(race->noting_ns).text);
}

static void explain_pool_job(struct reason *reason, const struct scan_job *job) {
    const struct story *story = reason->narrator->story;
    g_autofree char *name = job->kind == JOB_WORK && story_is_node(story)
                                ? g_strdup("it")
                                : job_label(story->trace, story->loop->id, job->kind, job->detail);
    if (!job->timed) {
        say(reason, "%s was done after %s", name,
            format_duration(job->delivered_ns - job->queued_ns).text);
        return;
    }
    say(reason, "%s waited %s for a pool thread and ran for %s", name,
        format_duration(job->started_ns - job->queued_ns).text,
        format_duration(job->finished_ns - job->started_ns).text);
}

static void explain_timing(struct reason *reason, const struct step *step, int64_t late_ns) {
    static const struct timing none;
    const struct timing *timing = step->timing ? step->timing : &none;
    if (timing->race.outcome != RACE_NONE)
        explain_race(reason, &timing->race);
    if (late_ns == 0)
        say(reason, "ran on time");
    if (late_ns > 0) {
        say(reason, "ran %s late", format_duration((uint64_t)late_ns).text);
        explain_blocker(reason, &timing->blocker);
    }
    if (timing->has_job)
        explain_pool_job(reason, &timing->job);
}

static void explain_task(struct reason *reason, const struct step *step) {
    const uint64_t due_ns = step->task.due_ns;
    if (step->place && step->task.kind == TASK_REACTION)
        say_once(reason, "runs inside a job of the loader's");
    if (step->task.kind == TASK_ADOPTION)
        say_once(reason, "it subscribes to another promise");
    explain_timing(reason, step,
                   due_ns ? (int64_t)(step->start_ns - MIN(due_ns, step->start_ns)) : -1);
}

static void explain_queueing(struct reason *reason, const struct task *task) {
    g_autofree char *place = place_text(task->place);
    if (task->delay_ms == 1)
        say(reason, "due in 1 ms, the shortest delay");
    else if (task->delay_ms)
        say(reason, "due in %s", format_duration(task->delay_ms * NS_PER_MS).text);
    else if (task->origin != ORIGIN_PROGRAM)
        return;
    else if (task->woken && place)
        say(reason, "%s at %s waited for it", task_name(task), place);
    else if (task->kind == TASK_REACTION)
        say_once(reason, "its promise is already settled");
}

static void explain_phase(struct reason *reason, const struct step *phase,
                          const struct step *parent) {
    const struct story *story = reason->narrator->story;
    const bool leads = story->loop->order == ORDER_TIMERS_LAST && parent->count == 1 &&
                       !phase->link.prev && phase->link.next && phase->children.length &&
                       !step_first(phase)->timing;
    if (!phase->children.length)
        say(reason, "empty");
    else if (phase->detail == PHASE_TIMERS && leads)
        say_once(reason, "timers are also run once before the first iteration");
    else if (phase->detail == PHASE_CHECK && story_is_node(story))
        say_once(reason, "immediates run after poll");
    else if (phase->detail == PHASE_OUTSIDE && story_is_node(story))
        say_once(reason, "beforeExit and exit listeners run here");
    else if (phase->detail == PHASE_PENDING)
        say_once(reason, "libuv had the result at once, and put off its callback");
    else if (phase->detail == PHASE_CLOSING)
        say_once(reason, "close callbacks run only here");
}

static void explain_route(struct reason *reason, const struct step *line) {
    if (line->value == ROUTE_THROUGH_PARENT)
        say_once(reason, "a worker hands its output to its parent, which prints it later");
    else if (line->value == ROUTE_OFF_LOOP)
        say(reason, "from another thread or a signal handler");
}

static void explain_sum(struct reason *reason, const struct step *sum) {
    const struct story *story = reason->narrator->story;
    if (sum->type == STEP_QUIET && (uint64_t)sum->value + sum->count > story->unfollowed_from)
        say(reason, "no job that was followed");
    else if (sum->type == STEP_QUIET)
        say(reason, story_is_node(story) ? "only Node's own work" : "no callback");
    if (sum->lines)
        say(reason, "printed %s line%s", format_count(sum->lines).text, plural(sum->lines));
    if (sum->waiting_ns >= NS_PER_MS)
        say(reason, "waited %s", format_duration(sum->waiting_ns).text);
}

static void explain_step(struct reason *reason, const struct step *step,
                         const struct step *parent) {
    switch (step->type) {
    case STEP_PHASE:
        explain_phase(reason, step, parent);
        break;
    case STEP_WAIT:
        explain_wait(reason, step);
        break;
    case STEP_CALLBACK:
        explain_timing(reason, step, step->value < 0 ? -1 : step->value * (int64_t)NS_PER_US);
        break;
    case STEP_DRAIN:
        explain_drain(reason, step);
        break;
    case STEP_NESTED_RUN:
        say(reason, "blocks the outer loop for %s",
            format_duration(step->end_ns - step->start_ns).text);
        break;
    case STEP_SCRIPT:
        say_once(reason, "runs before all that it queues");
        break;
    case STEP_TASK:
        explain_task(reason, step);
        break;
    case STEP_QUEUES:
        explain_queueing(reason, &step->task);
        break;
    case STEP_PRINTS:
        explain_route(reason, step);
        break;
    case STEP_QUIET:
    case STEP_REPEATS:
    case STEP_OMITTED:
        explain_sum(reason, step);
        break;
    case STEP_GAP:
        reason->warns = true;
        say(reason, "%s is missing", format_duration(step->end_ns - step->start_ns).text);
        if (step->count)
            say(reason, "%s events were lost", format_count(step->count).text);
        break;
    default:
        if (step->remark)
            say(reason, "%s", step->remark);
    }
}

void give_reason(struct narrator *narrator, const struct step *step, const struct step *parent,
                 struct phrase *phrase) {
    struct reason reason = {narrator, g_string_new(nullptr)};
    explain_step(&reason, step, parent);
    phrase->warns = reason.warns;
    phrase->why = g_string_free(reason.text, reason.text->len == 0);
}
