// The columns of the virtual tables.
#include "common/units.h"
#include "schemas/names.h"
#include "viewer/sql/detail.h"
#include "viewer/wording.h"

#define BIT(column) (1U << (column))

static void give_count(sqlite3_context *result, uint64_t count) {
    sqlite3_result_int64(result, (int64_t)count);
}

// A result that is not set is NULL.
static void give_if(sqlite3_context *result, bool known, uint64_t count) {
    if (known)
        give_count(result, count);
}

static void give_name(sqlite3_context *result, const char *name) {
    sqlite3_result_text(result, name, -1, SQLITE_STATIC);
}

static uint32_t index_of_largest(const uint64_t *values, uint32_t count) {
    uint32_t largest = 0;
    for (uint32_t i = 1; i < count; i++)
        largest = values[i] > values[largest] ? i : largest;
    return largest;
}

#define AS_TIME_COLUMN(symbol, name) ", " name "_ns INTEGER"
#define ITERATION_COLUMNS                                                                          \
    "loop INTEGER, number INTEGER, iteration INTEGER HIDDEN, start_ns INTEGER, end_ns INTEGER, "   \
    "busy_ns INTEGER, waiting_ns INTEGER, callbacks INTEGER, phase TEXT, queue TEXT, "             \
    "partial INTEGER, nexttick_ns INTEGER, microtask_ns INTEGER" PHASES(AS_TIME_COLUMN)
enum iteration_column {
    IT_NUMBER = 1,
    IT_ITERATION,
    IT_START,
    IT_END,
    IT_BUSY,
    IT_WAITING,
    IT_CALLBACKS,
    IT_PHASE,
    IT_QUEUE,
    IT_PARTIAL,
    IT_NEXTTICK,
    IT_MICROTASK,
    IT_FIRST_PHASE
};

static void read_iteration(sqlite3_context *result, int column, const struct scan_item *item,
                           struct trace *trace, int64_t loop) {
    const struct iteration *it = &item->iteration;
    switch (column) {
    case IT_NUMBER:
    case IT_ITERATION:
        give_count(result, it->number);
        break;
    case IT_START:
        give_count(result, it->start_ns);
        break;
    case IT_END:
        give_count(result, it->end_ns);
        break;
    case IT_BUSY:
        give_count(result, it->busy_ns);
        break;
    case IT_WAITING:
        give_count(result, it->waiting_ns);
        break;
    case IT_CALLBACKS:
        give_count(result, it->callbacks);
        break;
    case IT_PHASE:
        give_name(result, phase_name(index_of_largest(it->phase_ns, PHASE_COUNT)));
        break;
    case IT_QUEUE:
        give_name(result, trace_loop(trace, loop)->queues_traced
                              ? queue_name(index_of_largest(it->queue_ns, QUEUE_COUNT))
                              : nullptr);
        break;
    case IT_PARTIAL:
        give_count(result, it->partial);
        break;
    case IT_NEXTTICK:
    case IT_MICROTASK:
        give_if(result, trace_loop(trace, loop)->queues_traced,
                it->queue_ns[QUEUE_NEXTTICK + column - IT_NEXTTICK]);
        break;
    default:
        give_count(result, it->phase_ns[column - IT_FIRST_PHASE]);
        break;
    }
}

#define SPAN_COLUMNS                                                                               \
    "loop INTEGER, iteration INTEGER, start_ns INTEGER, end_ns INTEGER, duration_ns INTEGER, "     \
    "depth INTEGER, phase TEXT, type TEXT, name TEXT, site INTEGER, function TEXT, "               \
    "count INTEGER, timeout_ms INTEGER, lateness_ns INTEGER, unfinished INTEGER"
enum span_column {
    SP_ITERATION = 1,
    SP_START,
    SP_END,
    SP_DURATION,
    SP_DEPTH,
    SP_PHASE,
    SP_TYPE,
    SP_NAME,
    SP_SITE,
    SP_FUNCTION,
    SP_COUNT,
    SP_TIMEOUT,
    SP_LATENESS,
    SP_UNFINISHED
};

static const char *span_name(struct trace *trace, int64_t loop, const struct span *span) {
    static const char *const run_modes[] = {"default", "once", "nowait", "unknown"};
    switch (span->type) {
    case SPAN_PHASE:
        return phase_name(span->detail);
    case SPAN_WAIT:
        return wait_reason_name(span->detail);
    case SPAN_CALLBACK:
        return trace_site(trace, loop, span->detail)->kind;
    case SPAN_DRAIN:
        return queue_name(span->detail);
    case SPAN_GC:
        return gc_kind_name(span->detail);
    default:
        return run_modes[span->detail & RUN_MODE_MASK];
    }
}

static void read_span(sqlite3_context *result, int column, const struct scan_item *item,
                      struct trace *trace, int64_t loop) {
    const struct span *span = &item->span;
    const bool is_callback = span->type == SPAN_CALLBACK, is_wait = span->type == SPAN_WAIT;
    switch (column) {
    case SP_ITERATION:
        give_if(result, span->iteration, span->iteration);
        break;
    case SP_START:
        give_count(result, span->start_ns);
        break;
    case SP_END:
        give_count(result, span->end_ns);
        break;
    case SP_DURATION:
        give_count(result, span->end_ns - span->start_ns);
        break;
    case SP_DEPTH:
        give_count(result, span->depth);
        break;
    case SP_PHASE:
        give_name(result, phase_name(span->phase));
        break;
    case SP_TYPE:
        give_name(result, span_type_name(span->type));
        break;
    case SP_NAME:
        give_name(result, span_name(trace, loop, span));
        break;
    case SP_SITE:
        give_if(result, is_callback, span->detail);
        break;
    case SP_FUNCTION:
        give_name(result, is_callback ? trace_site(trace, loop, span->detail)->function : nullptr);
        break;
    case SP_COUNT:
        give_if(result, (is_wait || span->type == SPAN_DRAIN) && !span->unfinished, span->count);
        break;
    case SP_TIMEOUT:
        give_if(result, is_wait && span->value >= 0, (uint64_t)span->value);
        break;
    case SP_LATENESS:
        give_if(result, is_callback && span->value >= 0, (uint64_t)span->value * NS_PER_US);
        break;
    default:
        give_count(result, span->unfinished);
        break;
    }
}

#define EVENT_COLUMNS                                                                              \
    "loop INTEGER, iteration INTEGER, time_ns INTEGER, kind TEXT, argument INTEGER, "              \
    "leaves INTEGER, phase TEXT, queue TEXT, depth INTEGER, operands TEXT, text TEXT"
enum event_column {
    EV_ITERATION = 1,
    EV_TIME,
    EV_KIND,
    EV_ARGUMENT,
    EV_LEAVES,
    EV_PHASE,
    EV_QUEUE,
    EV_DEPTH,
    EV_OPERANDS,
    EV_TEXT
};

static void give_operands(sqlite3_context *result, const struct event *event) {
    if (!event->operand_count)
        return;
    GString *list = g_string_new(nullptr);
    for (uint32_t i = 0; i < event->operand_count; i++)
        g_string_append_printf(list, "%c%" G_GUINT64_FORMAT, i ? ',' : '[', event->operands[i]);
    sqlite3_result_text(result, g_string_free(g_string_append_c(list, ']'), FALSE), -1, g_free);
}

static void read_event(sqlite3_context *result, int column, const struct scan_item *item,
                       struct trace *, int64_t) {
    const struct scan_event *at = &item->event;
    switch (column) {
    case EV_ITERATION:
        give_if(result, at->iteration, at->iteration);
        break;
    case EV_TIME:
        give_count(result, at->time_ns);
        break;
    case EV_KIND:
        give_name(result, event_kind_name(at->event.kind));
        break;
    case EV_ARGUMENT:
        give_count(result, at->event.argument);
        break;
    case EV_LEAVES:
        give_count(result, at->event.leaves);
        break;
    case EV_PHASE:
        give_name(result, phase_name(at->phase));
        break;
    case EV_QUEUE:
        give_name(result, queue_name(at->queue));
        break;
    case EV_DEPTH:
        give_count(result, at->depth);
        break;
    case EV_OPERANDS:
        give_operands(result, &at->event);
        break;
    default:
        sqlite3_result_text(result, at->event.text_length ? at->event.text : nullptr,
                            (int)at->event.text_length, SQLITE_TRANSIENT);
        break;
    }
}

#define JOB_COLUMNS                                                                                \
    "loop INTEGER, iteration INTEGER, kind TEXT, name TEXT, queued_ns INTEGER, "                   \
    "started_ns INTEGER, finished_ns INTEGER, delivered_ns INTEGER, wait_ns INTEGER, "             \
    "run_ns INTEGER, thread INTEGER"
enum job_column {
    JB_ITERATION = 1,
    JB_KIND,
    JB_NAME,
    JB_QUEUED,
    JB_STARTED,
    JB_FINISHED,
    JB_DELIVERED,
    JB_WAIT,
    JB_RUN,
    JB_THREAD
};

static void read_job(sqlite3_context *result, int column, const struct scan_item *item,
                     struct trace *trace, int64_t loop) {
    const struct scan_job *job = &item->job;
    switch (column) {
    case JB_ITERATION:
        give_if(result, job->iteration, job->iteration);
        break;
    case JB_KIND:
        give_name(result, job_kind_label(job->kind));
        break;
    case JB_NAME:
        sqlite3_result_text(result, job_label(trace, loop, job->kind, job->detail), -1, g_free);
        break;
    case JB_QUEUED:
        give_count(result, job->queued_ns);
        break;
    case JB_STARTED:
        give_if(result, job->timed, job->started_ns);
        break;
    case JB_FINISHED:
        give_if(result, job->timed, job->finished_ns);
        break;
    case JB_DELIVERED:
        give_count(result, job->delivered_ns);
        break;
    case JB_WAIT:
        give_if(result, job->timed, job->started_ns - job->queued_ns);
        break;
    case JB_RUN:
        give_if(result, job->timed, job->finished_ns - job->started_ns);
        break;
    default:
        give_if(result, job->timed, job->lane);
        break;
    }
}

#define GAP_COLUMNS                                                                                \
    "loop INTEGER, start_ns INTEGER, end_ns INTEGER, reason TEXT, lost_events INTEGER"
enum gap_column { GP_START = 1, GP_END, GP_REASON, GP_LOST };

static void read_gap(sqlite3_context *result, int column, const struct scan_item *item,
                     struct trace *, int64_t) {
    static const char *const reasons[] = {"lost", "dropped", "damaged"};
    switch (column) {
    case GP_START:
        give_count(result, item->gap.start_ns);
        break;
    case GP_END:
        give_count(result, item->gap.end_ns);
        break;
    case GP_REASON:
        give_name(result, reasons[item->gap.reason]);
        break;
    default:
        give_count(result, item->gap.lost_events);
        break;
    }
}

const struct detail_table detail_tables[] = {
    {"iterations", ITERATION_COLUMNS, SCAN_ITERATION, BIT(IT_NUMBER) | BIT(IT_ITERATION),
     BIT(IT_START) | BIT(IT_END), read_iteration},
    {"spans", SPAN_COLUMNS, SCAN_SPAN, BIT(SP_ITERATION), BIT(SP_START) | BIT(SP_END), read_span},
    {"events", EVENT_COLUMNS, SCAN_EVENT, BIT(EV_ITERATION), BIT(EV_TIME), read_event},
    {"jobs", JOB_COLUMNS, SCAN_JOB, BIT(JB_ITERATION),
     BIT(JB_QUEUED) | BIT(JB_STARTED) | BIT(JB_FINISHED) | BIT(JB_DELIVERED), read_job},
    {"gaps", GAP_COLUMNS, SCAN_GAP, 0, BIT(GP_START) | BIT(GP_END), read_gap},
    {},
};
