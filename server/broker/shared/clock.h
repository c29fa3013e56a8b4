/* The broker's time, which its event loop tells it. Only broker.c sets it and fires the timers. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "base/timers.h"

struct broker_clock {
    uint64_t now;    /* milliseconds since 1970, as messages see it */
    uint64_t steady; /* milliseconds that only a test moves ahead; for spans within one boot */
    uint64_t now_us; /* monotonic, for pacing commits */
    struct timers timers, steady_timers;
};

static inline uint64_t time_until(uint64_t time, uint64_t now) {
    return time == UINT64_MAX ? UINT64_MAX : time - min_u64(time, now);
}

/* The milliseconds until the next timer of either kind: 0 if one is due, UINT64_MAX if none is set.
 */
static inline uint64_t clock_until_timer(const struct broker_clock *clock) {
    return min_u64(time_until(timers_next(&clock->timers), clock->now),
                   time_until(timers_next(&clock->steady_timers), clock->steady));
}

/* The monotonic time after a wait, which is cut to an hour unless it is UINT64_MAX. */
static inline uint64_t clock_monotonic_after(const struct broker_clock *clock, uint64_t wait_ms) {
    enum { SLEEP_MAX_MS = 60 * 60 * 1000 };
    return wait_ms == UINT64_MAX ? UINT64_MAX
                                 : clock->now_us + min_u64(wait_ms, SLEEP_MAX_MS) * 1000;
}
