#include "base/timers.h"

static void track(void *value, size_t index) {
    struct timer *timer = value;
    timer->position = index + 1;
}

void timer_fire_by(struct timers *timers, struct timer *timer, uint64_t at) {
    if (at == UINT64_MAX)
        return;
    if (timer->position == 0)
        heap_push(&timers->heap, at, timer, track);
    else if (at < timers->heap.items[timer->position - 1].key)
        heap_change_key(&timers->heap, timer->position - 1, at, track);
}

void timer_cancel(struct timers *timers, struct timer *timer) {
    if (timer->position != 0)
        heap_remove(&timers->heap, timer->position - 1, track);
    timer->position = 0;
}

uint64_t timers_next(const struct timers *timers) {
    return timers->heap.count > 0 ? timers->heap.items[0].key : UINT64_MAX;
}

void timers_fire(struct timers *timers, uint64_t now) {
    while (timers->heap.count > 0 && timers_next(timers) <= now) {
        struct timer *timer = timers->heap.items[0].value;
        timer_cancel(timers, timer);
        timer->fire(timer);
    }
}

void timers_free(struct timers *timers) {
    heap_free(&timers->heap);
}
