// The tracepoints. LTTng reads this file many times, with other meanings for its macros each time.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER uvtrace
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tracer/lttng/provider_tracepoints.h"

#if !defined(UVTRACE_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define UVTRACE_TRACEPOINTS_H

#include "tracer/lttng/provider_fields.h"

#include <lttng/tracepoint.h>

// clang-format off
WORDS(phase, PHASES(AS_WORD))
WORDS(queue, QUEUES(AS_WORD))
WORDS(callback_kind, CALLBACK_KINDS(AS_WORD))
WORDS(gc_kind, GC_KINDS(AS_WORD))
WORDS(wait_reason, WAIT_REASONS(AS_WORD))
WORDS(role, ROLES(AS_WORD))
WORDS(span, EVENT_KINDS(AS_KIND_WORD))
WORDS(callback_phase,
    WORD("timers") WORD("pending") WORD("idle") WORD("prepare") WORD("poll") WORD("check")
    WORD("closing") WORD("same"))
WORDS(run_mode, WORD("default") WORD("once") WORD("nowait"))
WORDS(job_kind, WORD("work") WORD("fs") WORD("getaddrinfo") WORD("getnameinfo") WORD("random"))
WORDS(phase_order, WORD("timers_first") WORD("timers_last"))

EVENT_KINDS(AS_TRACEPOINT)

// The rest say what a reader would otherwise find in the ring's header. They are repeated, for a
// session that starts late or discards events.
TRACEPOINT(state, const uint64_t *, operands,
    NUMBER(int32_t, pid, ring->identity.pid)
    HEX(uint64_t, process, ring->identity.process_key)
    NUMBER(uint64_t, tag, stamp->tag)
    NUMBER(uint8_t, slot, ring->state.slot)
    NAMED(phase, phase, state_phase(&ring->state))
    lttng_ust_field_sequence(uint64_t, operands, operands, uint8_t,
        SYNC_FIXED_OPERANDS + SYNC_SPAN_OPERANDS * state_described_depth(&ring->state)))

TRACEPOINT(thread, const struct ring_identity *, identity,
    NUMBER(int32_t, parent_pid, identity->parent_pid)
    lttng_ust_field_string(program, identity->program)
    lttng_ust_field_string(script, identity->script)
    lttng_ust_field_string(runtime, identity->runtime)
    lttng_ust_field_string(libuv, identity->libuv)
    NAMED(phase_order, phase_order, identity->phase_order)
    NAMED(role, role, ring->role)
    NUMBER(uint8_t, queues_traced, ring->queues_traced))

TRACEPOINT(site, const struct site_description *, site,
    NUMBER(uint16_t, site, site->number)
    NAMED(kind, callback_kind, ring->sites[site->number].kind)
    lttng_ust_field_string(module, site->module)
    HEX(uint32_t, offset, ring->sites[site->number].offset)
    NUMBER(uint64_t, module_bytes, site->file.bytes)
    NUMBER(uint64_t, module_mtime, site->file.mtime))

TRACEPOINT(degraded, const struct ring_degraded *, degraded,
    lttng_ust_field_string(feature, degraded->feature)
    lttng_ust_field_string(reason, degraded->reason))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
