#include "tools/wqperf/histogram.h"

#include <math.h>

enum { STEPS = 1 << LATENCY_PRECISION_BITS };

/* A bucket is a value's leading bits and the number of bits dropped after them. */
static uint64_t bucket_of(uint64_t value) {
    if (value < STEPS)
        return value;
    unsigned dropped = (unsigned)(63 - LATENCY_PRECISION_BITS - __builtin_clzll(value));
    return (uint64_t)dropped * STEPS + (value >> dropped);
}

static uint64_t highest_in(uint64_t bucket) {
    uint64_t dropped = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((bucket - dropped * STEPS + 1) << dropped) - 1;
}

void latencies_add(struct latencies *latencies, uint64_t value) {
    latencies->buckets[bucket_of(value)]++;
    latencies->count++;
    if (value > latencies->max)
        latencies->max = value;
}

uint64_t latencies_percentile(const struct latencies *latencies, double percent) {
    uint64_t rank = (uint64_t)fmax(1, ceil((double)latencies->count * percent / 100));
    uint64_t seen = 0;
    for (uint64_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        seen += latencies->buckets[bucket];
        if (seen >= rank && highest_in(bucket) < latencies->max)
            return highest_in(bucket);
    }
    return latencies->max;
}
