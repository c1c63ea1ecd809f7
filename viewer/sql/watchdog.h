// A user's query may take any time, so no limit on work can tell it from one that is lost in a maze
// of damaged pages. Once it has run for a while, a thread checks the file, and stops it if need be.
#pragma once

#include "viewer/trace.h"

struct watchdog;
struct watchdog *watchdog_start(struct trace *trace);
void watchdog_stop(struct watchdog *watchdog); // Keeps any damage for trace_check().
