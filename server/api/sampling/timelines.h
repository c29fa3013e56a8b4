/* The last day of a few subjects, for charts: a point every 5 s for ten minutes, every 30 s for an
 * hour and every ten minutes for a day. Each takes 32 KiB. When there are more subjects than room,
 * the busiest are kept. Times are the broker's. */
#pragma once

#include "base/bytes.h"

/* The levels come first, and then the counters. */
enum reading_value {
    READING_READY,
    READING_UNACKED,
    READING_DELAYED,
    READING_PARKED,
    READING_PUBLISHED,
    READING_DELIVERED,
    READING_REDELIVERED,
    READING_ACKED,
    READING_SIZE
};

struct reading {
    uint64_t at;
    uint64_t values[READING_SIZE];
};

struct timelines;

struct timelines *timelines_new(size_t capacity);
void timelines_free(struct timelines *timelines);

/* A round offers every subject. `activity` is its messages a second. */
void timelines_offer(struct timelines *timelines, uint64_t subject, const struct reading *reading,
                     double activity);
/* Forgets the subjects that the round left out. */
void timelines_end_round(struct timelines *timelines, uint64_t now);
/* Somebody looks at this subject, so it is kept for the next minutes however quiet it is. Only a
 * third of the room goes to such subjects. */
void timelines_watch(struct timelines *timelines, uint64_t subject, const struct reading *reading);

/* Adds the subject's values to `sums`, which have their times set, newest first. `present` stands
 * for the time since the last round. Returns how many of those times are known. */
size_t timelines_add_past(const struct timelines *timelines, uint64_t subject,
                          const struct reading *present, struct reading *sums, size_t count);
