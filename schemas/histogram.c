#include "schemas/histogram.h"

#include "schemas/vocabulary.h"

const char *metric_name(uint32_t metric) {
    static const char *const names[] = {METRICS(AS_NAME)};
    return metric < METRIC_COUNT ? names[metric] : "unknown";
}

uint64_t histogram_low_ns(uint32_t bucket) {
    const uint32_t steps = 1 << HISTOGRAM_STEP_BITS;
    return bucket < steps ? bucket : (uint64_t)(steps + bucket % steps) << (bucket / steps - 1);
}

uint64_t histogram_percentile_ns(const struct histogram *histogram, double percent) {
    const double rank = (double)histogram->count * percent / 100;
    uint64_t seen = 0;
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->buckets[bucket];
        if (!seen || (double)seen < rank)
            continue;
        if (seen >= histogram->count && (double)seen - rank < 1)
            break; // The answer is the largest value, which is known exactly.
        const uint64_t middle_ns = (histogram_low_ns(bucket) + histogram_low_ns(bucket + 1)) / 2;
        return middle_ns < histogram->max_ns ? middle_ns : histogram->max_ns;
    }
    return histogram->max_ns;
}
