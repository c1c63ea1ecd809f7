#pragma once

#include "viewer/report/findings.h"

#include <jansson.h>
#include <stdio.h>

enum { JSON_FORMAT = 1, JSON_STYLE = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6) };

void print_json_report(const struct findings *findings, FILE *out);

// For writing an object or an array piece by piece. These take the value.
void print_member(FILE *out, const char *key, json_t *value);
void print_element(FILE *out, size_t index, json_t *value);

json_t *json_count(uint64_t count);
json_t *json_percentiles(const struct histogram *histogram);
