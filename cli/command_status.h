// Ends as a traced command ended.
#pragma once

#include "collector/launch.h"

// Prints the remark, if there is one. Returns the command's exit status, or dies of its signal.
int pass_on_status(const struct launch_result *result);
