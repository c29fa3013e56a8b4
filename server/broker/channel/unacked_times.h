/* When a queue's unacked deliveries were made: a count for each millisecond that has any. A zeroed
 * one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct unacked_times {
    struct unacked_time {
        uint64_t since, count;
    } * items;
    size_t first, end, capacity;
    size_t used;    /* items whose count is not 0 */
    uint64_t total; /* of the counts */
};

/* `since` must not decrease. */
void unacked_times_add(struct unacked_times *times, uint64_t since);
void unacked_times_remove(struct unacked_times *times, uint64_t since);
/* UINT64_MAX if it is empty. */
uint64_t unacked_times_oldest(const struct unacked_times *times);
void unacked_times_free(struct unacked_times *times);
