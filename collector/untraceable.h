// Why a command that ran showed no loop.
#pragma once

#include "common/error.h"

// `shim_reason` is what the shim itself said, or NULL.
void explain_no_loop(const char *program, const char *shim_reason, struct error *remark);
