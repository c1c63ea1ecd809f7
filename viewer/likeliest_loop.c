#include "viewer/likeliest_loop.h"

int64_t likeliest_loop(struct trace *trace, int64_t at_ns, int64_t iteration) {
    TRACE_ROWS (row, trace,
                "SELECT loop FROM stalls WHERE phase != 'startup' AND (?2 < 0 OR iteration = ?2) "
                "AND (?1 < 0 OR ?1 BETWEEN start_ns - 1000000 AND start_ns + duration_ns) "
                "ORDER BY duration_ns DESC",
                at_ns, iteration) {
        if (trace_loop(trace, row_int(&row, 0)))
            return row_int(&row, 0);
    }
    TRACE_ROWS (row, trace,
                "SELECT id FROM loops ORDER BY (?1 < 0 OR ?1 BETWEEN start_ns AND end_ns) DESC, "
                "iterations >= ?2 DESC, busy_ns - (SELECT total(busy_ns) FROM phase_totals "
                "WHERE loop = id AND phase = 'startup') DESC, id",
                at_ns, iteration) {
        if (trace_loop(trace, row_int(&row, 0)))
            return row_int(&row, 0);
    }
    return 0;
}
