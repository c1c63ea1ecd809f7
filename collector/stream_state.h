// The inside of a stream, for the files that make it up: stream.c (its row and its life),
// stream_events.c (the path of every event) and stream_stalls.c.
#pragma once

#include "collector/detail.h"
#include "collector/rollups.h"
#include "collector/stream_live.h"
#include "schemas/trace_format.h"

// The time since the loop could last look for I/O, or since it left uv_run.
struct stretch {
    uint64_t used_cells; // A bit for each cell that is not zero.
    struct stretch_counts {
        uint64_t callbacks, site, site_ns, gc_pauses, gc_ns, crowd_callbacks, crowd_ns;
        uint64_t jobs[QUEUE_COUNT];
        uint64_t iteration, iteration_ticks; // Of those that have ended, the one with most of it.
    } counts;
    uint64_t cells[CELL_COUNT]; // In ticks, not yet in the totals.
};

static_assert(CELL_COUNT <= 64, "used_cells has a bit for each cell");

// Moves its time to other cells.
static inline void stretch_drain(struct stretch *stretch, uint64_t ticks[CELL_COUNT]) {
    for (uint64_t used = stretch->used_cells; used; used &= used - 1) {
        const int cell = __builtin_ctzll(used);
        ticks[cell] += stretch->cells[cell];
        stretch->cells[cell] = 0;
    }
    stretch->used_cells = 0;
}

// Outside uv_run the events do not say whether the thread computes; only its CPU time does.
struct outside {
    uint64_t since_ticks; // 0 while the loop is anywhere else.
    uint64_t cpu_us;      // The thread's, at that time; 0 if unknown.
    uint64_t away_ticks;  // In no span, and not yet counted as busy or as waiting.
    uint64_t due_ticks;   // The earliest that the thread can have computed for a stall's length.
};

// The iterations of this second that get a row unless busier ones follow.
struct busiest {
    size_t count;
    struct iteration iterations[BUSIEST_PER_SECOND];
};

struct stream {
    // Time is counted up to here, which stream_advance() may have put past the last event.
    uint64_t clock_ticks;
    uint64_t slot_end_ticks, slot_busy_ticks; // Of the finest rollup.
    uint64_t threshold_ticks;
    uint64_t notable_ns; // A busier iteration than this may get a row in slow_iterations.
    struct stretch stretch;
    struct fold fold;
    struct outside outside;

    struct store *store;
    struct stream_options options;
    int64_t loop;
    struct loop_info info; // Owns its strings.
    bool begun, ended, switched_out, changed;
    bool skipping;  // Folding, without counting, what an earlier collector has stored.
    bool died_here; // At an unknown time, so where it stands matters more than where it has been.
    uint32_t jobs_in_flight, next_slot;
    uint64_t start_ticks, stored_ticks, stored_polls;
    struct store_job *job; // Rows that wait for the next flush.

    struct stall stall;                // Its id is 0 unless one is under way.
    uint64_t stored_cells[CELL_COUNT]; // Ticks of one stretch that a flush has moved to the totals,
    uint64_t stored_cells_since_ticks; // and when that stretch began.
    struct busiest busiest;
    struct rollups rollups;
    struct detail detail;
    struct totals totals;
};

static inline int64_t stream_trace_ns(const struct stream *stream, uint64_t ticks) {
    return store_time_ns(stream->store, ticks_to_ns(ticks));
}

// stream.c
void stream_submit(struct stream *stream, enum job_class class); // The job, with all the totals.
void stream_limit_job(struct stream *stream);
void stream_pass_slots(struct stream *stream, uint64_t to_ticks, bool busy);
void stream_note_iteration(struct stream *stream, const struct iteration *iteration);

// stream_events.c
void stream_count_until(struct stream *stream, uint64_t to_ticks);
void stream_finish_fold(struct stream *stream);
void stream_stop_skipping(struct stream *stream);

// stream_stalls.c
void stretch_to_totals(struct stream *stream);
void stall_update(struct stream *stream, enum stall_stage stage); // Begun or grown.
void stall_finish(struct stream *stream, bool ongoing);           // Begins it first, if need be.
void stall_check(struct stream *stream, uint64_t now_ticks);
void stall_resync(struct stream *stream);
void stretch_cut_short(struct stream *stream);
void outside_begin(struct stream *stream, uint64_t cpu_us);
void outside_end(struct stream *stream, uint64_t cpu_us, bool ongoing);
