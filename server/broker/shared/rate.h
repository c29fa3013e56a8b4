/* A rate limit, as even intervals between deliveries. Times are nanoseconds on a steady clock. */
#pragma once

#include "base/memory.h"

#define NS_PER_MS UINT64_C(1000000)

#define RATE_PERIOD_MAX_MS (INT64_C(366) * 24 * 60 * 60 * 1000)
#define RATE_INTERVAL_MAX (2 * RATE_PERIOD_MAX_MS * NS_PER_MS)

/* A zeroed one is no limit. */
struct rate {
    uint64_t interval;
    uint64_t slack; /* how late a delivery may be without putting off the next */
};

/* The intervals are a little longer than their share of the period: by the slack, so that no period
 * has more than `limit`, and by twice that, so that none seems to after the network's jitter. */
static inline struct rate rate_of(uint64_t limit, uint64_t period_ms) {
    if (limit == UINT64_MAX)
        return (struct rate){0};
    uint64_t slack = max_u64(min_u64(period_ms / 100, 10), 1) * NS_PER_MS;
    return (struct rate){(period_ms * NS_PER_MS + 3 * slack) / limit + 1, slack};
}

/* The time that a delivery made `now` counts as, if the one before counted as `last`. The next may
 * follow an interval later. */
static inline uint64_t rate_next_stamp(struct rate rate, uint64_t last, uint64_t now) {
    return max_u64(min_u64(last + rate.interval, now), now - min_u64(rate.slack, now));
}
