// The environment in which a command is traced.
#pragma once

#include "collector/launch.h"

// Ours without the shim, for a helper that must not be traced; for g_strfreev.
char **untraced_environment();

// Ours, with the options' additions; for g_strfreev. NULL on failure.
char **tracing_environment(const struct launch_options *options, struct error *err);
