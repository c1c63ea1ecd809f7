// What marks an SQLite file as a trace, and the figures that its writer and its readers share.
#pragma once

#include <stdint.h>

enum {
    TRACE_APPLICATION_ID = 0x75767472, // "uvtr", in PRAGMA application_id.
    TRACE_FORMAT = 1,                  // In PRAGMA user_version.
};

// Many rows may refer to one text, so its size multiplies a reader's work. A longer text is cut as
// it is stored. A reader refuses a row that is longer than several of them, chunks aside.
enum { TRACE_MAX_TEXT_BYTES = 8 << 10, TRACE_MAX_ROW_BYTES = 64 << 10 };

// slow_iterations holds the busiest iteration of each second, and the next ones while they are this
// slow and this few. On a server at full load, every iteration is slow.
enum { SLOW_ITERATION_NS = 1000000, BUSIEST_PER_SECOND = 10 };

// An iteration that is busy for this long always has a row.
static inline uint64_t notable_iteration_ns(uint64_t threshold_ns) {
    return threshold_ns / 5 > SLOW_ITERATION_NS ? threshold_ns / 5 : SLOW_ITERATION_NS;
}

enum { ROLLUP_SCALE_COUNT = 3 };

// The widths of the slots in `rollups`, from the finest. A slot starts at a multiple of its width.
static inline int64_t rollup_scale_ns(int level) {
    return level == 0   ? INT64_C(100000000)
           : level == 1 ? INT64_C(1000000000)
                        : INT64_C(60000000000);
}
