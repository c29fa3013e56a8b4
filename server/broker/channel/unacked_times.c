#include "server/broker/channel/unacked_times.h"

#include <stdlib.h>

#include "base/memory.h"

/* One with room for more than this gives its memory back when it empties. */
enum { CAPACITY_KEPT = 256 };

static void close_gaps(struct unacked_times *times) {
    size_t kept = 0;
    for (size_t i = times->first; i < times->end; i++)
        if (times->items[i].count > 0)
            times->items[kept++] = times->items[i];
    times->first = 0;
    times->end = kept;
}

void unacked_times_add(struct unacked_times *times, uint64_t since) {
    if (times->first == times->end || times->items[times->end - 1].since != since) {
        if (times->end == times->capacity && times->used <= times->capacity / 2)
            close_gaps(times);
        times->items = array_grow(times->items, times->end, &times->capacity, sizeof *times->items);
        times->items[times->end++] = (struct unacked_time){since, 0};
    }
    times->used += times->items[times->end - 1].count++ == 0;
    times->total++;
}

static int by_time(const void *since, const void *item) {
    uint64_t wanted = *(const uint64_t *)since;
    uint64_t other = ((const struct unacked_time *)item)->since;
    return (wanted > other) - (wanted < other);
}

void unacked_times_remove(struct unacked_times *times, uint64_t since) {
    struct unacked_time *item = &times->items[times->first];
    if (item->since != since)
        item = bsearch(&since, item, times->end - times->first, sizeof *item, by_time);
    times->used -= --item->count == 0;
    times->total--;
    while (times->first < times->end && times->items[times->first].count == 0)
        times->first++;
    if (times->total == 0 && times->capacity > CAPACITY_KEPT)
        unacked_times_free(times);
}

uint64_t unacked_times_oldest(const struct unacked_times *times) {
    return times->total > 0 ? times->items[times->first].since : UINT64_MAX;
}

void unacked_times_free(struct unacked_times *times) {
    free(times->items);
    *times = (struct unacked_times){0};
}
