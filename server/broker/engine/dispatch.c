/* What a queue does when it is woken: it delivers, and drops what has expired or overflowed.
 *
 * Wherever it must wait, something is under way that wakes it again: a commit in which one of its
 * subqueues takes part, a read, its timer or the next turn. */
#include "server/broker/engine/engine.h"

enum { QUORUM_HIGH_TURNS = 2 };

void queue_put_on(struct queue *queue, struct queue_list *agenda) {
    if (queue->agenda == agenda)
        return;
    if (queue->agenda != NULL)
        TAILQ_REMOVE(queue->agenda, queue, agenda_link);
    queue->agenda = agenda;
    if (agenda != NULL)
        TAILQ_INSERT_TAIL(agenda, queue, agenda_link);
}

void queue_wake(struct queue *queue) {
    if (!queue_is_deleted(queue))
        queue_put_on(queue, &queue->broker->awake);
}

bool queue_may_step(struct queue *queue) {
    struct broker *broker = queue->broker;
    if (broker->effort == 0) {
        queue_put_on(queue, &broker->yielding);
        return false;
    }
    if (!journal_has_room(broker, BATCH_LIMIT + BATCH_LIMIT / 2)) {
        queue_put_on(queue, &broker->crowded_out);
        return false;
    }
    broker->effort--;
    return true;
}

bool queue_may_route(struct queue *queue) {
    if (disk_admits_copies(queue->broker))
        return queue_may_step(queue);
    queue_put_on(queue, &queue->broker->crowded_out);
    return false;
}

static struct subqueue *highest_subqueue(const struct queue *queue, uint16_t below) {
    for (size_t i = 0; i < queue->subqueue_count; i++)
        if (queue->subqueues[i]->waiting.count > 0 && queue->subqueues[i]->number < below)
            return queue->subqueues[i];
    return NULL;
}

/* As in RabbitMQ, a quorum queue's urgent messages leave every third turn to older normal ones. */
static struct subqueue *next_subqueue(const struct queue *queue) {
    struct subqueue *subqueue = highest_subqueue(queue, SUBQUEUE_PARKED);
    if (subqueue == NULL || queue->high_streak < QUORUM_HIGH_TURNS)
        return subqueue;
    struct subqueue *normal = highest_subqueue(queue, subqueue_number(1, false));
    if (normal == NULL || normal == subqueue)
        return subqueue;
    bool high_is_older =
        subqueue->head.count > 0 && normal->head.count > 0 &&
        ring_at(&subqueue->head, 0)->message->id < ring_at(&normal->head, 0)->message->id;
    return high_is_older ? subqueue : normal;
}

static uint64_t lifetime(const struct entry *entry) {
    return min_u64(entry->subqueue->queue->settings.message_ttl_ms, entry->message->expiration_ms);
}

/* The first time at which it has expired. The clock leaves out the part of a millisecond that had
 * passed when it came. */
static uint64_t expires_at(const struct entry *entry) {
    return lifetime(entry) == 0 ? 0 : time_after(entry->enqueued_at + 1, lifetime(entry));
}

/* Takes the first entry of a subqueue that is not to be delivered. */
static bool drop_first(struct entry *entry, enum death_reason reason) {
    struct queue *queue = entry->subqueue->queue;
    if (!(queue->settings.has_dead_letter_exchange ? queue_may_route(queue)
                                                   : queue_may_step(queue)))
        return false;
    subqueue_pop(entry->subqueue);
    entry_die(entry, reason);
    return true;
}

static bool is_visible(struct entry *entry) {
    struct broker *broker = entry->subqueue->queue->broker;
    if (!entry_is(entry, ENTRY_GATED))
        return true;
    if (entry->operation >= broker->journal.committed_operations) {
        broker_sync(broker);
        return false;
    }
    entry_set(entry, ENTRY_GATED, false);
    return true;
}

static bool must_drop_head(const struct queue *queue) {
    return queue->settings.overflow == OVERFLOW_DROP_HEAD &&
           queue_overflows(queue, (struct tally){0});
}

static enum outcome find_deliverable(struct queue *queue, bool for_consumer, struct entry **found) {
    *found = NULL;
    for (struct subqueue *subqueue; (subqueue = next_subqueue(queue)) != NULL;) {
        struct entry *entry = subqueue_first(subqueue);
        if (entry == NULL)
            return OUTCOME_LATER;
        bool is_just_in_time =
            for_consumer && entry_is(entry, ENTRY_AWAITED) && lifetime(entry) == 0;
        bool has_expired = entry_is(entry, ENTRY_DAMAGED) ||
                           (expires_at(entry) <= queue->broker->now && !is_just_in_time);
        if (has_expired || entry_is_poison(entry)) {
            /* RabbitMQ looks at the length before the time. */
            enum death_reason lapse = must_drop_head(queue) ? DEATH_MAXLEN : DEATH_EXPIRED;
            if (!drop_first(entry, has_expired ? lapse : DEATH_DELIVERY_LIMIT))
                return OUTCOME_LATER;
            continue;
        }
        if (!is_visible(entry) || !mark_allows(entry))
            return OUTCOME_LATER;
        if (queue->settings.quorum)
            queue->high_streak = subqueue->number >= subqueue_number(1, false)
                                     ? (unsigned)min_u64(queue->high_streak + 1, QUORUM_HIGH_TURNS)
                                     : 0;
        *found = entry;
        break;
    }
    return OUTCOME_DONE;
}

/* Returns false if a consumer is left waiting for a message that is on its way. */
static bool deliver_all(struct queue *queue) {
    for (struct consumer *consumer;
         queue->ready.count > 0 && (consumer = consumers_next(queue)) != NULL;) {
        struct entry *entry;
        if (find_deliverable(queue, true, &entry) == OUTCOME_LATER)
            return false;
        if (entry != NULL)
            deliver(consumer, entry);
    }
    return true;
}

/* Returns whether the queue is within its limits. */
static bool trim(struct queue *queue) {
    while (must_drop_head(queue)) {
        /* RabbitMQ's classic queues drop what they would deliver next, and quorum queues spare
         * their urgent messages. */
        struct subqueue *subqueue =
            queue->settings.quorum ? highest_subqueue(queue, subqueue_number(1, false)) : NULL;
        subqueue = subqueue != NULL ? subqueue : highest_subqueue(queue, SUBQUEUE_PARKED);
        struct entry *entry = subqueue != NULL ? subqueue_first(subqueue) : NULL;
        if (entry == NULL || !drop_first(entry, DEATH_MAXLEN))
            return subqueue == NULL;
    }
    return true;
}

void queue_trim_unless_wanted(struct queue *queue) {
    if (!queue_is_deleted(queue) && consumers_next(queue) == NULL)
        trim(queue);
}

/* Returns when the subqueue's first message expires. */
static uint64_t expire(struct subqueue *subqueue) {
    struct queue *queue = subqueue->queue;
    while (subqueue->waiting.count > 0 &&
           (subqueue->may_expire || queue->settings.message_ttl_ms != QUEUE_UNSET)) {
        if (subqueue->unexpired_until > queue->broker->now)
            return subqueue->unexpired_until;
        struct entry *entry = subqueue_first(subqueue);
        if (entry == NULL)
            break;
        subqueue->unexpired_until = entry_is(entry, ENTRY_DAMAGED) ? 0 : expires_at(entry);
        if (subqueue->unexpired_until <= queue->broker->now && !drop_first(entry, DEATH_EXPIRED))
            break;
    }
    return UINT64_MAX;
}

uint64_t queue_expire(struct queue *queue) {
    uint64_t next = UINT64_MAX;
    if (queue->may_expire || queue->settings.message_ttl_ms != QUEUE_UNSET)
        for (size_t i = 0; i < queue->subqueue_count; i++)
            next = min_u64(next, expire(queue->subqueues[i]));
    return next;
}

enum outcome queue_peek(struct queue *queue, struct entry **entry) {
    *entry = NULL;
    if (queue->settings.paused || queue->broker->is_stopping)
        return OUTCOME_DONE;
    return trim(queue) ? find_deliverable(queue, false, entry) : OUTCOME_LATER;
}

static void work(struct queue *queue) {
    struct broker *broker = queue->broker;
    uint64_t next = UINT64_MAX;
    if (queue->leaving.count > 0)
        queue_move_leaving(queue);
    /* What a consumer is waiting for is not dropped for the time that the disk takes. */
    if (deliver_all(queue)) {
        trim(queue);
        next = queue_expire(queue);
    }
    if (queue->delayed != NULL)
        next = min_u64(next, delays_release(queue->delayed));
    if (queue->consumer_count == 0 && queue->settings.expires_ms != QUEUE_UNSET) {
        uint64_t unused_at = time_after(queue->used_at + 1, queue->settings.expires_ms);
        if (unused_at <= broker->now) {
            vhost_retire_queue(queue->identity->vhost, queue);
            return;
        }
        next = min_u64(next, unused_at);
    }
    if (next != UINT64_MAX)
        timer_fire_by(&broker->timers, &queue->timer, next);
}

void broker_work(struct broker *broker) {
    if (broker->is_stopping || broker_fatal_error(broker) != NULL)
        return;
    for (struct queue *queue; (queue = TAILQ_FIRST(&broker->awake)) != NULL;) {
        queue_put_on(queue, NULL);
        work(queue);
    }
}
