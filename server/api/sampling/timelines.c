#include "server/api/sampling/timelines.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { TIER_COUNT = 3, TIER_SIZE = 150, WATCH_MS = 10 * 60 * 1000, LATENESS_MS = 2500 };

static const uint64_t tier_steps_ms[TIER_COUNT] = {5000, 30000, 600000};

/* A ring that has the last reading of each step in which there was one. */
struct tier {
    size_t written;
    struct reading points[TIER_SIZE];
};

struct timeline {
    uint64_t subject, watched_until;
    double activity; /* a mean over some minutes */
    bool offered;
    struct tier *tiers;
};

struct timelines {
    size_t count, capacity;
    uint64_t began_at;
    /* Some subject has found no room. Until then, one without a timeline has always been zero. */
    bool overflowed;
    double least_activity; /* no more than that of any timeline that could be replaced */
    struct timeline items[];
};

struct timelines *timelines_new(size_t capacity) {
    struct timelines *timelines =
        must_calloc(1, sizeof *timelines + capacity * sizeof timelines->items[0]);
    timelines->capacity = capacity;
    return timelines;
}

void timelines_free(struct timelines *timelines) {
    for (size_t i = 0; i < timelines->count; i++)
        free(timelines->items[i].tiers);
    free(timelines);
}

/* `count` if there is none. */
static size_t index_of(const struct timelines *timelines, uint64_t subject) {
    size_t index = 0;
    while (index < timelines->count && timelines->items[index].subject != subject)
        index++;
    return index;
}

/* Recording */

static void record(struct timeline *timeline, const struct reading *reading) {
    for (size_t i = 0; i < TIER_COUNT; i++) {
        struct tier *tier = &timeline->tiers[i];
        /* A clock that was set back takes the points that now lie ahead with it. */
        while (tier->written > 0 && tier->points[(tier->written - 1) % TIER_SIZE].at != 0) {
            struct reading *last = &tier->points[(tier->written - 1) % TIER_SIZE];
            if (last->at / tier_steps_ms[i] < reading->at / tier_steps_ms[i])
                break;
            last->at = 0;
            tier->written--;
        }
        tier->points[tier->written++ % TIER_SIZE] = *reading;
    }
}

/* NULL if all are watched, or too busy to give way to that much activity. */
static struct timeline *make_room(struct timelines *timelines, double activity, uint64_t now) {
    if (timelines->count < timelines->capacity)
        return &timelines->items[timelines->count++];
    timelines->overflowed = true;
    if (activity <= 2 * timelines->least_activity)
        return NULL;
    struct timeline *quietest = NULL;
    for (size_t i = 0; i < timelines->count; i++) {
        struct timeline *each = &timelines->items[i];
        if (each->watched_until <= now && (quietest == NULL || each->activity < quietest->activity))
            quietest = each;
    }
    if (quietest == NULL)
        return NULL;
    timelines->least_activity = quietest->activity;
    if (activity <= 2 * quietest->activity)
        return NULL;
    free(quietest->tiers);
    return quietest;
}

static void start(struct timelines *timelines, struct timeline *timeline, uint64_t subject,
                  double activity) {
    *timeline = (struct timeline){subject, .activity = activity,
                                  .tiers = must_calloc(TIER_COUNT, sizeof(struct tier))};
    if (!timelines->overflowed && timelines->began_at != 0)
        record(timeline, &(struct reading){.at = timelines->began_at});
}

void timelines_offer(struct timelines *timelines, uint64_t subject, const struct reading *reading,
                     double activity) {
    static const uint64_t zeros[READING_SIZE];
    size_t index = index_of(timelines, subject);
    struct timeline *timeline = &timelines->items[index];
    if (index == timelines->count) {
        if (memcmp(reading->values, zeros, sizeof zeros) == 0)
            return;
        timeline = make_room(timelines, activity, reading->at);
        if (timeline == NULL)
            return;
        start(timelines, timeline, subject, activity);
    }
    timeline->activity += (activity - timeline->activity) / 100;
    timeline->offered = true;
    record(timeline, reading);
}

void timelines_end_round(struct timelines *timelines, uint64_t now) {
    size_t kept = 0;
    for (size_t i = 0; i < timelines->count; i++) {
        struct timeline timeline = timelines->items[i];
        if (!timeline.offered) {
            free(timeline.tiers);
            continue;
        }
        timeline.offered = false;
        timelines->items[kept++] = timeline;
    }
    timelines->count = kept;
    timelines->least_activity = 0;
    if (timelines->began_at == 0)
        timelines->began_at = now;
}

void timelines_watch(struct timelines *timelines, uint64_t subject, const struct reading *reading) {
    /* Until then, every subject gets a timeline as soon as it has anything to show. */
    if (!timelines->overflowed)
        return;
    size_t watched = 0;
    for (size_t i = 0; i < timelines->count; i++) {
        const struct timeline *other = &timelines->items[i];
        watched += other->subject != subject && other->watched_until > reading->at;
    }
    if (watched >= timelines->capacity / 3)
        return;
    size_t index = index_of(timelines, subject);
    struct timeline *timeline = &timelines->items[index];
    if (index == timelines->count) {
        timeline = make_room(timelines, INFINITY, reading->at);
        start(timelines, timeline, subject, 0);
        record(timeline, reading);
        timeline->offered = true;
        timelines->least_activity = 0;
    }
    timeline->watched_until = reading->at + WATCH_MS;
}

/* Reading */

struct point {
    const struct reading *reading;
    uint64_t step_ms;
};

/* Newest first, each from the finest tier that reaches back so far. */
static size_t list_points(const struct timeline *timeline, struct point *points) {
    size_t count = 1;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        const struct tier *tier = &timeline->tiers[i];
        for (size_t back = 1; back <= min_u64(tier->written, TIER_SIZE); back++) {
            const struct reading *reading = &tier->points[(tier->written - back) % TIER_SIZE];
            if (reading->at != 0 && reading->at < points[count - 1].reading->at)
                points[count++] = (struct point){reading, tier_steps_ms[i]};
        }
    }
    return count;
}

/* Nothing is recorded while nothing moves, so after a longer gap the change came in its last step.
 */
static void add_between(struct point older, const struct reading *newer, struct reading *sum) {
    uint64_t span = min_u64(newer->at - older.reading->at, older.step_ms + LATENESS_MS);
    double left = fmin((double)(newer->at - sum->at) / (double)span, 1);
    for (size_t i = 0; i < READING_SIZE; i++) {
        double from = (double)older.reading->values[i], to = (double)newer->values[i];
        sum->values[i] += (uint64_t)llround(to - (to - from) * left);
    }
}

size_t timelines_add_past(const struct timelines *timelines, uint64_t subject,
                          const struct reading *present, struct reading *sums, size_t count) {
    struct point points[1 + TIER_COUNT * TIER_SIZE] = {{.reading = present}};
    const struct reading beginning = {.at = timelines->began_at};
    size_t index = index_of(timelines, subject), point_count = 1;
    if (index < timelines->count)
        point_count = list_points(&timelines->items[index], points);
    else if (!timelines->overflowed && beginning.at != 0 && beginning.at < present->at)
        points[point_count++] = (struct point){&beginning, tier_steps_ms[0]};

    size_t known = 0;
    for (size_t older = 1; known < count && older < point_count;) {
        if (points[older].reading->at > sums[known].at)
            older++;
        else
            add_between(points[older], points[older - 1].reading, &sums[known++]);
    }
    return known;
}
