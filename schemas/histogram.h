// Durations counted in buckets, 16 to each doubling, so a percentile is within about 3%.
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 4,
    HISTOGRAM_BUCKETS = (48 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS
};

// clang-format off
#define METRICS(X) X(ITERATION, "iteration_busy") X(LATENESS, "timer_lateness") X(POOL_WAIT, "pool_wait")
#define AS_METRIC(symbol, name) METRIC_##symbol,
enum metric { METRICS(AS_METRIC) METRIC_COUNT };
// clang-format on

struct histogram {
    uint64_t count, sum_ns, max_ns;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline uint32_t histogram_bucket(uint64_t ns) {
    const int shift = 63 - HISTOGRAM_STEP_BITS - __builtin_clzll(ns | 1 << HISTOGRAM_STEP_BITS);
    const uint64_t bucket = ((uint64_t)shift << HISTOGRAM_STEP_BITS) + (ns >> shift);
    return bucket < HISTOGRAM_BUCKETS ? (uint32_t)bucket : HISTOGRAM_BUCKETS - 1;
}

static inline void histogram_add(struct histogram *histogram, uint64_t ns) {
    histogram->buckets[histogram_bucket(ns)]++;
    histogram->count++;
    histogram->sum_ns += ns;
    if (ns > histogram->max_ns)
        histogram->max_ns = ns;
}

const char *metric_name(uint32_t metric);
uint64_t histogram_low_ns(uint32_t bucket); // The least duration in a bucket.
uint64_t histogram_percentile_ns(const struct histogram *histogram, double percent);
