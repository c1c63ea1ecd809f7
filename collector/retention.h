// What a trace gives up to stay under its cap: first the events of quiet times, then other detail,
// and last the summaries; the oldest first in each case.
#pragma once

#include "collector/trace_writer.h"

// Deletes until `bytes` more will fit, in transactions of its own. Returns an SQLite result.
int retention_make_room(struct trace_writer *writer, size_t bytes);
