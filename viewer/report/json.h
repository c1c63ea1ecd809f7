#pragma once

#include "viewer/report/findings.h"

#include <jansson.h>
#include <stdio.h>

enum { JSON_STYLE = JSON_ENCODE_ANY | JSON_REAL_PRECISION(6) };

void print_json_report(const struct findings *findings, FILE *out);

json_t *json_count(uint64_t count);
json_t *json_percentiles(const struct histogram *histogram);
