#include "server/broker/queue/drops.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "server/broker/queue/internal.h"

/* A queue sums up what it drops within the interval. All together log only so many lines a second.
 */
enum { LOG_INTERVAL_MS = 10 * 1000, LINES_PER_SECOND = 20 };

struct drops {
    struct queue *queue;
    struct drop_counts counted, logged;
    uint64_t quiet_until;
    struct timer timer;
};

const char *drop_reason_name(enum drop_reason reason) {
    static const char *const names[DROP_COUNT] = {
        [DROP_REFUSED] = "refused",       [DROP_DUPLICATE] = "duplicate",
        [DROP_UNROUTABLE] = "unroutable", [DROP_CYCLE] = "cycle",
        [DROP_PURGED] = "purged",         [DROP_REMOVED] = "removed",
        [DROP_QUEUE_DELETED] = "deleted", [DROP_DAMAGED] = "damaged",
    };
    return names[reason] != NULL ? names[reason] : death_reason_name((enum death_reason)reason);
}

static bool may_log(struct queues *all) {
    if (all->log_second != all->clock->steady / 1000)
        all->log_lines = 0;
    all->log_second = all->clock->steady / 1000;
    if (all->log_lines++ == LINES_PER_SECOND)
        log_warning("more queues drop or park messages than the log can name: see the metrics");
    return all->log_lines <= LINES_PER_SECOND;
}

static void log_count(const struct queue *queue, enum log_level level, const char *verb,
                      enum drop_reason reason, uint64_t count) {
    if (count > 0 && log_enabled(level) && may_log(queue->all))
        log_write(level, "%s '%.*s' in vhost '%.*s' %s %" PRIu64 " message%s: %s",
                  queue->exchange != NULL ? "exchange" : "queue", QUEUE_ARGS(queue->identity), verb,
                  count, count == 1 ? "" : "s", drop_reason_name(reason));
}

static void log_news(struct drops *drops) {
    for (enum drop_reason reason = 0; reason < DROP_COUNT; reason++) {
        /* Nobody has asked for these, by a setting or a command. */
        bool is_unwanted = reason == DROP_UNROUTABLE || reason == DROP_CYCLE;
        log_count(drops->queue, is_unwanted ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "dropped", reason,
                  drops->counted.dropped[reason] - drops->logged.dropped[reason]);
        if ((int)reason < DEATH_COUNT)
            log_count(drops->queue, LOG_LEVEL_WARNING, "parked", reason,
                      drops->counted.parked[reason] - drops->logged.parked[reason]);
    }
    drops->logged = drops->counted;
    drops->quiet_until = drops->queue->all->clock->steady + LOG_INTERVAL_MS;
}

static void on_timer(struct timer *timer) {
    log_news(CONTAINER_OF(timer, struct drops, timer));
}

static struct drop_counts *counts_to_change(struct queue *queue) {
    if (queue->drops == NULL) {
        queue->drops = must_malloc(sizeof *queue->drops);
        *queue->drops = (struct drops){.queue = queue, .timer.fire = on_timer};
    }
    timer_fire_by(&queue->all->clock->steady_timers, &queue->drops->timer,
                  queue->drops->quiet_until);
    return &queue->drops->counted;
}

void queue_count_drops(struct queue *queue, enum drop_reason reason, uint64_t count) {
    /* What a key cache drops, other than a duplicate, is a key. */
    bool is_key_cache = queue->exchange != NULL && queue->settings.deduplicate;
    if (count == 0 || (is_key_cache && reason != DROP_DUPLICATE))
        return;
    counts_to_change(queue)->dropped[reason] += count;
    queue->all->drops.dropped[reason] += count;
}

void queue_count_parked(struct queue *queue, enum death_reason reason) {
    counts_to_change(queue)->parked[reason]++;
    queue->all->drops.parked[reason]++;
}

const struct drop_counts *queue_drops(const struct queue *queue) {
    return queue->drops != NULL ? &queue->drops->counted : NULL;
}

void queue_close_drops(struct queue *queue) {
    if (queue->drops == NULL)
        return;
    log_news(queue->drops);
    timer_cancel(&queue->all->clock->steady_timers, &queue->drops->timer);
    free(queue->drops);
    queue->drops = NULL;
}
