#include "server/broker/engine/timers.h"

#include <stdlib.h>

#include "protocol/memory.h"

static struct timer *at_position(const struct timers *timers, size_t position) {
    return timers->heap[position - 1];
}

static void place(struct timers *timers, struct timer *timer, size_t position) {
    timers->heap[position - 1] = timer;
    timer->position = position;
}

/* Puts `timer` into the hole at `position`, or as far above or below it as its time demands. */
static void sift(struct timers *timers, struct timer *timer, size_t position) {
    for (; position > 1 && at_position(timers, position / 2)->at > timer->at; position /= 2)
        place(timers, at_position(timers, position / 2), position);
    for (size_t child = position * 2; child <= timers->count; position = child, child *= 2) {
        if (child < timers->count &&
            at_position(timers, child + 1)->at < at_position(timers, child)->at)
            child++;
        if (at_position(timers, child)->at >= timer->at)
            break;
        place(timers, at_position(timers, child), position);
    }
    place(timers, timer, position);
}

void timer_fire_by(struct timers *timers, struct timer *timer, uint64_t at) {
    if (at == UINT64_MAX || (timer->position != 0 && timer->at <= at))
        return;
    if (timer->position == 0) {
        timers->heap = array_grow((void *)timers->heap, timers->count, &timers->capacity,
                                  sizeof(struct timer *));
        timer->position = ++timers->count;
    }
    timer->at = at;
    sift(timers, timer, timer->position);
}

void timer_cancel(struct timers *timers, struct timer *timer) {
    if (timer->position == 0)
        return;
    struct timer *last = at_position(timers, timers->count--);
    if (last != timer)
        sift(timers, last, timer->position);
    timer->position = 0;
}

uint64_t timers_next(const struct timers *timers) {
    return timers->count > 0 ? timers->heap[0]->at : UINT64_MAX;
}

void timers_fire(struct timers *timers, uint64_t now) {
    while (timers->count > 0 && timers->heap[0]->at <= now) {
        struct timer *timer = timers->heap[0];
        timer_cancel(timers, timer);
        timer->fire(timer);
    }
}

void timers_free(struct timers *timers) {
    free((void *)timers->heap);
}
