// The few lines that follow a recording: the verdict, the worst culprits and what to run next.
#pragma once

#include "common/error.h"

#include <stdio.h>

int print_summary(const char *trace_path, FILE *out, struct error *err);
