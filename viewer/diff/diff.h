// Two traces side by side: did the change help?
#pragma once

#include "common/error.h"

#include <stdio.h>

int print_diff(const char *before_path, const char *after_path, bool json, FILE *out,
               struct error *err);
