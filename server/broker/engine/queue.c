/* The life of a queue, and of a delay line, which is a queue with only a delayed subqueue. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"

enum { QUORUM_NORMAL_PRIORITY_MAX = 4 };

static struct subqueue *add_subqueue(struct queue *queue, uint16_t number,
                                     const struct subqueue_record *record) {
    struct subqueue *subqueue = subqueue_new(queue, number, record);
    if (number == SUBQUEUE_DELAYED)
        return queue->delayed = subqueue;
    if (number == SUBQUEUE_PARKED)
        return queue->parked = subqueue;
    queue->subqueues = must_realloc((void *)queue->subqueues,
                                    (queue->subqueue_count + 1) * sizeof(struct subqueue *));
    size_t at = queue->subqueue_count++;
    for (; at > 0 && queue->subqueues[at - 1]->number < number; at--)
        queue->subqueues[at] = queue->subqueues[at - 1];
    return queue->subqueues[at] = subqueue;
}

struct subqueue *queue_subqueue(struct queue *queue, uint16_t number) {
    struct subqueue *subqueue = number == SUBQUEUE_DELAYED  ? queue->delayed
                                : number == SUBQUEUE_PARKED ? queue->parked
                                                            : NULL;
    for (size_t i = 0; subqueue == NULL && i < queue->subqueue_count; i++)
        if (queue->subqueues[i]->number == number)
            subqueue = queue->subqueues[i];
    return subqueue != NULL ? subqueue : add_subqueue(queue, number, &(struct subqueue_record){0});
}

struct subqueue *queue_subqueue_for(struct queue *queue, const struct message *message,
                                    bool retry) {
    const struct queue_settings *settings = &queue->settings;
    uint8_t priority = settings->quorum
                           ? message->priority > QUORUM_NORMAL_PRIORITY_MAX
                           : (uint8_t)min_u64(message->priority, settings->max_priority);
    return queue_subqueue(queue, subqueue_number(priority, retry));
}

static void each_subqueue(struct queue *queue, void (*visit)(struct subqueue *subqueue)) {
    for (size_t i = 0; i < queue->subqueue_count; i++)
        visit(queue->subqueues[i]);
    if (queue->delayed != NULL)
        visit(queue->delayed);
    if (queue->parked != NULL)
        visit(queue->parked);
}

static void restore_subqueue(void *queue, uint16_t number, const struct subqueue_record *record) {
    add_subqueue(queue, number, record);
}

static void on_timer(struct timer *timer) {
    queue_wake(CONTAINER_OF(timer, struct queue, timer));
}

static void free_settings(struct queue_settings *settings) {
    bytes_free(settings->dead_letter_exchange);
    bytes_free(settings->dead_letter_key);
}

static struct amqp_bytes copy_unless_empty(struct amqp_bytes bytes) {
    return bytes.size > 0 ? bytes_copy(bytes) : (struct amqp_bytes){0};
}

static void forget_expiry(struct subqueue *subqueue) {
    subqueue->unexpired_until = 0;
}

void queue_configure(struct queue *queue, const struct queue_settings *settings) {
    struct queue_settings before = queue->settings;
    queue->settings = *settings;
    queue->settings.dead_letter_exchange = copy_unless_empty(settings->dead_letter_exchange);
    queue->settings.dead_letter_key = copy_unless_empty(settings->dead_letter_key);
    free_settings(&before);
    each_subqueue(queue, forget_expiry);
    if (settings->expires_ms != before.expires_ms)
        queue_touch(queue);
    if (settings->consumer_timeout_ms < before.consumer_timeout_ms && queue->unacked.count > 0) {
        struct channel *channel;
        LIST_FOREACH (channel, &queue->broker->channels, link)
            deliveries_review_timeout(channel, settings->consumer_timeout_ms);
    }
    queue_wake(queue);
}

struct queue *queue_new(struct broker *broker, const struct queue_identity *identity,
                        const struct queue_settings *settings) {
    struct queue *queue = must_malloc(sizeof(struct delay_line));
    *queue = (struct queue){
        .broker = broker,
        .identity = identity,
        .id = identity->id,
        .stored = identity->stored,
        .references = 1,
        .timer.fire = on_timer,
    };
    TAILQ_INIT(&queue->consumers);
    TAILQ_INIT(&queue->line);
    queue_touch(queue);
    queue_configure(queue, settings);
    if (broker->recovery != NULL)
        view_subqueues(broker->recovery, queue->id, restore_subqueue, queue);
    return queue;
}

void queue_release(struct queue *queue) {
    if (--queue->references > 0)
        return;
    each_subqueue(queue, subqueue_free);
    free((void *)queue->subqueues);
    free_settings(&queue->settings);
    free(queue);
}

void queue_unload(struct queue *queue) {
    queue->identity = NULL;
    while (!TAILQ_EMPTY(&queue->consumers)) {
        struct consumer *consumer = TAILQ_FIRST(&queue->consumers);
        struct channel *channel = consumer->channel;
        channel->events->cancelled(channel->context, consumer->options.tag);
        consumer_cancel(consumer);
    }
    entry_heap_free(&queue->leaving);
    each_subqueue(queue, subqueue_clear);
    timer_cancel(&queue->broker->timers, &queue->timer);
    queue_put_on(queue, NULL);
    queue->broker->has_progressed = true;
    queue_release(queue);
}

void queue_delete(struct queue *queue) {
    if (queue->stored || queue->has_written)
        journal_add_command(queue->broker, &(struct command){.kind = COMMAND_DROP_OWNER,
                                                             .subqueue.owner = queue->id});
    queue_unload(queue);
}

const struct queue_identity *queue_identity(const struct queue *queue) {
    return queue->identity;
}

const struct queue_settings *queue_settings(const struct queue *queue) {
    return &queue->settings;
}

const struct message_counters *queue_counters(const struct queue *queue) {
    return &queue->counters;
}

void queue_touch(struct queue *queue) {
    queue->used_at = queue->broker->now;
}

uint64_t queue_purge(struct queue *queue) {
    uint64_t ready = queue_counts(queue).ready;
    while (queue->leaving.count > 0) {
        struct entry *entry = entry_heap_pop(&queue->leaving);
        entry_end(entry, ENDING_DROPPED);
        entry_free(entry);
    }
    each_subqueue(queue, subqueue_purge);
    return ready;
}

bool queue_overflows(const struct queue *queue, struct tally more) {
    return queue->ready.count + more.count > queue->settings.max_length ||
           queue->ready.bytes + more.bytes > queue->settings.max_length_bytes;
}

static uint64_t waiting_in(const struct subqueue *subqueue) {
    return subqueue != NULL ? subqueue->waiting.count : 0;
}

struct queue_counts queue_counts(struct queue *queue) {
    struct queue_counts counts = {
        .ready = queue->ready.count,
        .ready_bytes = queue->ready.bytes,
        .unacked = queue->unacked.count,
        .unacked_bytes = queue->unacked.bytes,
        .delayed = waiting_in(queue->delayed) + queue->leaving.count,
        .parked = waiting_in(queue->parked),
        .consumers = queue->consumer_count,
        .memory = sizeof *queue + queue->unacked.count * UNACKED_SIZE,
    };
    /* What is past the limit is as good as dropped: it only waits to be read. */
    if (queue->settings.overflow == OVERFLOW_DROP_HEAD)
        counts.ready = min_u64(counts.ready, queue->settings.max_length);
    for (size_t i = 0; i < queue->subqueue_count; i++) {
        struct subqueue *subqueue = queue->subqueues[i];
        uint64_t oldest_at = subqueue_oldest_at(subqueue);
        counts.persistent += subqueue->durable.count;
        counts.persistent_bytes += subqueue->durable.bytes;
        counts.memory += subqueue->memory;
        if (oldest_at != 0 &&
            (counts.oldest_enqueued_at == 0 || oldest_at < counts.oldest_enqueued_at))
            counts.oldest_enqueued_at = oldest_at;
    }
    return counts;
}

struct delay_line *delay_line_new(struct broker *broker, const struct queue_identity *identity,
                                  struct exchange *exchange) {
    static const struct queue_settings no_limits = {
        .message_ttl_ms = QUEUE_UNSET,
        .expires_ms = QUEUE_UNSET,
        .max_length = QUEUE_UNSET,
        .max_length_bytes = QUEUE_UNSET,
        .delivery_limit = QUEUE_UNSET,
        .consumer_timeout_ms = QUEUE_UNSET,
    };
    struct queue *queue = queue_new(broker, identity, &no_limits);
    queue->exchange = exchange;
    return CONTAINER_OF(queue, struct delay_line, queue);
}

void delay_line_delete(struct delay_line *line) {
    queue_delete(&line->queue);
}

void delay_line_unload(struct delay_line *line) {
    queue_unload(&line->queue);
}

uint64_t delay_line_count(const struct delay_line *line) {
    return waiting_in(line->queue.delayed);
}
