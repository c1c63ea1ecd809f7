// The environment in which a command is traced.
#pragma once

#include "collector/launch.h"

// Ours, with the options' additions; for g_strfreev. NULL on failure.
char **tracing_environment(const struct launch_options *options, struct error *err);
