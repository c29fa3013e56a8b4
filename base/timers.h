/* Timers on a clock that their owner reads. */
#pragma once

#include "base/heap.h"

/* Embed one, zeroed but for `fire`. */
struct timer {
    void (*fire)(struct timer *timer);
    size_t position; /* in the heap, from 1; 0 when it is not set */
};

struct timers {
    struct heap heap;
};

/* Makes it fire no later than `at`. A timer is never moved back: its owner looks again when it
 * fires, which costs less than a move for each message. UINT64_MAX does nothing. */
void timer_fire_by(struct timers *timers, struct timer *timer, uint64_t at);
/* Harmless if it is not set. */
void timer_cancel(struct timers *timers, struct timer *timer);
/* UINT64_MAX if none is set. */
uint64_t timers_next(const struct timers *timers);
void timers_fire(struct timers *timers, uint64_t now);
void timers_free(struct timers *timers);
