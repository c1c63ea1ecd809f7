// LTTng generates the code of each tracepoint here.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "tracer/lttng/provider_tracepoints.h"
