/* Percentiles of durations, in constant memory and to within one percent. */
#pragma once

#include <stdint.h>

enum {
    LATENCY_PRECISION_BITS = 7,
    LATENCY_BUCKETS = (65 - LATENCY_PRECISION_BITS) << LATENCY_PRECISION_BITS
};

/* A zeroed one is empty. */
struct latencies {
    uint64_t count, max;
    uint64_t buckets[LATENCY_BUCKETS];
};

void latencies_add(struct latencies *latencies, uint64_t value);
/* Never below the true figure. `percent` is from 0 to 100. */
uint64_t latencies_percentile(const struct latencies *latencies, double percent);
