/* The broker's time, which its event loop tells it. Only broker.c sets it and fires the timers. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "base/timers.h"

struct broker_clock {
    uint64_t now;         /* milliseconds since 1970, as messages see it */
    uint64_t now_us;      /* monotonic, for pacing commits */
    struct timers timers; /* on `now` */
};

/* The monotonic time at which `now` will say `time`, or an hour from now if that is sooner. */
static inline uint64_t clock_monotonic_at(const struct broker_clock *clock, uint64_t time) {
    enum { SLEEP_MAX_MS = 60 * 60 * 1000 };
    if (time == UINT64_MAX)
        return UINT64_MAX;
    return clock->now_us + min_u64(time - min_u64(time, clock->now), SLEEP_MAX_MS) * 1000;
}
