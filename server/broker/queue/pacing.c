/* What makes a delivery wait for a time: the queue's rate limit, and a suspect.
 *
 * A suspect is a message with one delivery left. That goes to a consumer that holds nothing else,
 * so that a crash is its own doing. The queue waits for such a consumer, as none would come to hold
 * nothing while other messages passed. */
#include <stdlib.h>

#include "server/broker/queue/internal.h"

struct pacing {
    struct queue *queue;
    struct timer timer;
    uint64_t stamp;         /* of the last delivery under a rate limit; 0 before the first */
    uint64_t suspect_until; /* the end of the wait of the one that is next, or 0 */
    bool has_given_up;      /* on the suspects so far, which would each hold the queue up again */
};

static void on_timer(struct timer *timer) {
    queue_wake(CONTAINER_OF(timer, struct pacing, timer)->queue);
}

static struct pacing *pacing_of(struct queue *queue) {
    if (queue->pacing == NULL) {
        queue->pacing = must_malloc(sizeof *queue->pacing);
        *queue->pacing = (struct pacing){.queue = queue, .timer.fire = on_timer};
    }
    return queue->pacing;
}

void queue_close_pacing(struct queue *queue) {
    if (queue->pacing != NULL)
        timer_cancel(&queue->all->clock->steady_timers, &queue->pacing->timer);
    free(queue->pacing);
    queue->pacing = NULL;
}

static void wake_at(struct queue *queue, uint64_t steady) {
    timer_fire_by(&queue->all->clock->steady_timers, &pacing_of(queue)->timer, steady);
}

/* Late enough for a stamp of 0 to hold nothing back. */
static uint64_t now_ns(const struct queue *queue) {
    return queue->all->clock->steady * NS_PER_MS + RATE_INTERVAL_MAX;
}

/* In nanoseconds. */
static uint64_t until_allowed(const struct queue *queue) {
    if (queue->pacing == NULL || queue->settings.rate.interval == 0)
        return 0;
    return time_until(queue->pacing->stamp + queue->settings.rate.interval, now_ns(queue));
}

bool queue_is_throttled(const struct queue *queue) {
    return until_allowed(queue) > 0;
}

void queue_note_held_back(struct queue *queue) {
    uint64_t wait = until_allowed(queue);
    queue->is_held_back = true;
    if (wait > 0)
        wake_at(queue, queue->all->clock->steady + (wait + NS_PER_MS - 1) / NS_PER_MS);
}

void queue_pace_delivery(struct queue *queue) {
    struct pacing *pacing = pacing_of(queue);
    if (queue->settings.rate.interval > 0)
        pacing->stamp = rate_next_stamp(queue->settings.rate, pacing->stamp, now_ns(queue));
    queue->counters.throttled += queue->is_held_back;
    queue->all->throttled_deliveries += queue->is_held_back;
    pacing->suspect_until = 0;
    queue->is_held_back = false;
}

bool queue_suspects(const struct queue *queue, uint16_t returns) {
    return queue->settings.isolates_poison && returns == queue->settings.delivery_limit;
}

void queue_note_suspect(struct queue *queue) {
    pacing_of(queue)->has_given_up = false;
}

bool queue_deliver_suspect(struct queue *queue, struct entry *entry) {
    struct pacing *pacing = pacing_of(queue);
    uint64_t now = queue->all->clock->steady;
    if (queue->hooks->deliver_alone(queue->consumers, entry))
        return true;
    if (pacing->suspect_until == 0)
        pacing->suspect_until = now + ISOLATION_MS;
    pacing->has_given_up |= pacing->suspect_until <= now;
    if (!pacing->has_given_up) {
        wake_at(queue, pacing->suspect_until);
        return false;
    }
    queue->hooks->deliver(queue->consumers, entry);
    return true;
}
