// A small trace, and the viewer's ways of reading it.
#pragma once

#include <sqlite3.h>
#include <stdint.h>

// Makes the trace. The connection is for the target to change it with.
sqlite3 *open_seed_trace();

enum { READ_BY_SCAN, READER_COUNT = 7 };

struct read_request {
    uint8_t reader;
    uint8_t variant; // Which format, table, keys or types of item.
    uint16_t iteration;
    uint32_t from_ns;
    uint64_t to_ns;
};

bool read_seed_trace(const struct read_request *request); // False if the reader refuses.
