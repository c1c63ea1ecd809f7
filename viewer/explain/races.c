#include "viewer/explain/races.h"

// Node's shortest delay. Nobody expects a longer timer to run before an immediate.
enum { RACING_DELAY_MS = 1 };

void races_queued(struct races *races, const struct task *task, uint64_t now_ns,
                  uint64_t noting_ns) {
    struct contest *contest = &races->forming;
    if (task->origin != ORIGIN_PROGRAM)
        return;
    if (task->kind == TASK_IMMEDIATE && !contest->immediate_id)
        contest->immediate_id = task->id;
    if (task->delay_ms && (!contest->timer_id || task->delay_ms < contest->delay_ms)) {
        contest->timer_id = task->id;
        contest->delay_ms = task->delay_ms;
        contest->set_ns = now_ns;
        contest->noting_when_set_ns = noting_ns;
    }
}

void races_phase_ended(struct races *races, enum phase phase) {
    if (races->forming.timer_id && races->forming.immediate_id) {
        races->running = races->forming;
        races->running.queued_in = phase;
    }
    races->forming = (struct contest){};
}

void races_timers_checked(struct races *races, uint64_t now_ns, uint64_t noting_ns) {
    struct contest *contest = &races->running;
    if (contest->looked)
        return;
    contest->looked = true;
    contest->looked_ns = now_ns;
    contest->noting_when_looked_ns = noting_ns;
}

static uint64_t since(uint64_t earlier, uint64_t later) {
    return later - MIN(earlier, later);
}

static void decide(struct races *races, struct step *timer) {
    const struct contest *contest = &races->running;
    const bool timer_won = !contest->immediate_ran;
    step_timing(timer)->race = (struct race){
        .outcome = timer_won ? RACE_TIMER_WON : RACE_IMMEDIATE_WON,
        .rival_id = contest->immediate_id,
        .due_after_ns = since(contest->set_ns, timer->task.due_ns),
        .looked_after_ns = since(contest->set_ns, contest->looked_ns),
        .noting_ns = since(contest->noting_when_set_ns, contest->noting_when_looked_ns),
    };
    if (races->count++)
        return;
    races->first_winner_id = timer_won ? contest->timer_id : contest->immediate_id;
    races->first_loser_id = timer_won ? contest->immediate_id : contest->timer_id;
}

void races_task_begins(struct races *races, struct step *step, uint64_t noting_ns) {
    struct contest *contest = &races->running;
    // From these phases the loop comes to check before it comes to timers.
    const bool check_is_next = contest->queued_in <= PHASE_POLL;
    if (!contest->timer_id)
        return;
    if (step->task.id == contest->immediate_id) {
        contest->immediate_ran = true;
        if (contest->delay_ms <= RACING_DELAY_MS && check_is_next)
            step_timing(step)->race =
                (struct race){RACE_IMPOSSIBLE, contest->queued_in, contest->timer_id};
        if (contest->delay_ms > RACING_DELAY_MS || check_is_next)
            *contest = (struct contest){};
    } else if (step->task.id == contest->timer_id) {
        // The loop reads its clock a moment after the time that it is taken to.
        if (!contest->immediate_ran && contest->looked_ns < step->task.due_ns)
            contest->looked = false;
        races_timers_checked(races, step->start_ns, noting_ns);
        decide(races, step);
        *contest = (struct contest){};
    }
}

void races_cancelled(struct races *races, const struct task *task) {
    struct contest *const contests[] = {&races->forming, &races->running};
    for (size_t i = 0; i < G_N_ELEMENTS(contests); i++) {
        if (task->id == contests[i]->timer_id || task->id == contests[i]->immediate_id)
            *contests[i] = (struct contest){};
    }
}

void races_forget(struct races *races) {
    races->forming = races->running = (struct contest){};
}
