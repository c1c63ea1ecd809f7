// Runs a command in an LTTng session of its own, and imports the result.
#pragma once

#include "collector/record.h"

// As record_command(), but the trace has no stacks. It adds LTTng's own libraries to the preloads.
int record_with_lttng(const struct record_options *options, struct record_result *result,
                      struct error *err);
