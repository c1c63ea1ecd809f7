// One read-only query over a trace's plain tables and its full detail.
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <stdio.h>

enum result_format { RESULT_TABLE, RESULT_CSV, RESULT_JSON };

struct query_outcome {
    uint64_t chunks_read;
    uint64_t gaps; // Stretches without detail that the query ran into.
};

int print_query(const char *path, const char *query, enum result_format format, FILE *out,
                struct query_outcome *outcome, struct error *err);
