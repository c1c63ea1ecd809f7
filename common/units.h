// Durations, sizes and counts as people type and read them.
#pragma once

#include "common/error.h"

#include <stdint.h>

constexpr uint64_t NS_PER_US = 1000;
constexpr uint64_t NS_PER_MS = 1000000;
constexpr uint64_t NS_PER_S = 1000000000;

// Returned by value, so that `format_duration(ns).text` can be a printf argument.
struct figure {
    char text[32];
};

int parse_duration(const char *text, uint64_t *ns, struct error *err);
int parse_size(const char *text, uint64_t *bytes, struct error *err);

struct figure format_duration(uint64_t ns);                // "412 ms"
struct figure format_size(uint64_t bytes);                 // "1.50 MB"
struct figure format_count(uint64_t count);                // "18,204"
struct figure format_share(uint64_t part, uint64_t whole); // "71%"
const char *plural(uint64_t count);                        // "s" or ""

uint64_t monotonic_ns();
