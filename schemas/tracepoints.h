// How events look as LTTng tracepoints. The provider is generated from these lists, and the CTF
// import reads the same lists to put each event together again.
#pragma once

#include "schemas/event.h"

#define TRACEPOINT_PREFIX "uvtrace:"
#define LTTNG_SWITCH_VARIABLE "UVTRACE_LTTNG"
// A number that each `state` tracepoint repeats, by which `record --lttng` knows its own programs.
#define LTTNG_TAG_VARIABLE "UVTRACE_LTTNG_TAG"

// Every tracepoint opens with these. `thread` is random, because tids repeat across containers and
// across exec. `sequence` counts the thread's tracepoints, so that a hole tells how many were lost.
enum common_field { FIELD_TID, FIELD_THREAD, FIELD_SEQUENCE, FIELD_TIME_NS, COMMON_FIELDS };

// TRACEPOINT_FIELDS_name(F) lists F(SOURCE, ...) for each of EVENT_KINDS. The sources are:
//   LEAVES                         the event's `leaves`
//   BITS, name, shift, width       a part of its argument
//   ENUM, name, shift, width, type the same, shown as a word
//   OPERAND, name, index           one operand, or -1 if it has fewer
//   COUNT, TIMEOUT                 a LEAVE's count; a WAIT's timeout, or -1 for none
//   OPERANDS, TEXT                 all its operands; its text
//   SHOWN, name, type, value       for people only: the import has no use for it
// A SHOWN value may use `event`, and `ring`, whose state is as it was before the event.
// clang-format off
#define TRACEPOINT_FIELDS_leave(F) \
    F(LEAVES) F(SHOWN, span, span, closing_span_kind(&ring->state, event)) F(COUNT)
#define TRACEPOINT_FIELDS_callback(F) \
    F(LEAVES) F(ENUM, phase, SITE_BITS, 3, callback_phase) \
    F(SHOWN, kind, callback_kind, ring->sites[event->argument % SITE_COUNT].kind) \
    F(BITS, site, 0, SITE_BITS) F(OPERAND, late_us, 0)
#define TRACEPOINT_FIELDS_wait(F) \
    F(LEAVES) F(ENUM, reason, 0, 4, wait_reason) F(BITS, first, 4, 1) F(TIMEOUT)
#define TRACEPOINT_FIELDS_drain(F) F(LEAVES) F(ENUM, queue, 0, 12, queue)
#define TRACEPOINT_FIELDS_gc(F) F(LEAVES) F(ENUM, kind, 0, 12, gc_kind)
#define TRACEPOINT_FIELDS_nested_run(F) \
    F(LEAVES) F(ENUM, mode, 0, 2, run_mode) F(BITS, same_loop, 2, 1)
#define TRACEPOINT_FIELDS_iteration(F) F(LEAVES) F(ENUM, phase, 0, 12, phase)
#define TRACEPOINT_FIELDS_phase(F) F(LEAVES) F(ENUM, phase, 0, 12, phase)
#define TRACEPOINT_FIELDS_run(F) F(LEAVES) F(ENUM, mode, 0, 12, run_mode) F(OPERAND, cpu_us, 0)
#define TRACEPOINT_FIELDS_run_end(F) F(LEAVES) F(BITS, alive, 0, 12) F(OPERAND, cpu_us, 0)
#define TRACEPOINT_FIELDS_job(F) \
    F(LEAVES) F(ENUM, kind, JOB_KIND_SHIFT, 3, job_kind) F(BITS, detail, 0, SITE_BITS) \
    F(OPERAND, queued_ticks_ago, JOB_QUEUED_AGO) F(OPERAND, started_ticks_ago, JOB_STARTED_AGO) \
    F(OPERAND, finished_ticks_ago, JOB_FINISHED_AGO) F(OPERAND, lane, JOB_LANE)
#define TRACEPOINT_FIELDS_started(F) F(LEAVES)
#define TRACEPOINT_FIELDS_end(F) F(LEAVES) F(OPERAND, cpu_us, 0)
#define TRACEPOINT_FIELDS_switch_loop(F) F(LEAVES) F(OPERAND, slot, 0)
#define TRACEPOINT_FIELDS_sync(F) F(OPERANDS)
#define TRACEPOINT_FIELDS_gap(F) F(OPERAND, lost, 0)
#define TRACEPOINT_FIELDS_alive(F) F(LEAVES) F(OPERANDS)
#define TRACEPOINT_FIELDS_note(F) F(LEAVES) F(OPERANDS) F(TEXT)
// clang-format on
