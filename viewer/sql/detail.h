// Full detail as virtual tables, decoded from chunks as a query asks for it.
#pragma once

#include "common/progress.h"
#include "viewer/scan.h"
#include "viewer/sql/sql.h"

// What all the tables of one query share.
struct detail {
    struct trace *trace;
    struct query_outcome *outcome;
    struct progress progress;
    uint64_t reached_ns;
};

// `detail` must last as long as the trace is queried.
int detail_register(struct detail *detail);

// A table is its columns, the first of which is `loop`, and a way to read them from an item.
struct detail_table {
    const char *name, *columns;
    enum scan_type type;
    uint32_t iteration_columns, time_columns; // Bits. A time lies within its item.
    void (*read)(sqlite3_context *result, int column, const struct scan_item *item,
                 struct trace *trace, int64_t loop);
};

extern const struct detail_table detail_tables[]; // Ends with {0}.
