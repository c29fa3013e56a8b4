/* Consumers, and whose turn it is. One that has no room leaves its queue's line, and joins at the
 * back when it has again, so that choosing costs nothing for those that are busy. */
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/table.h"
#include "server/broker/engine/engine.h"

static void leave_line(struct consumer *consumer) {
    if (consumer->is_in_line)
        TAILQ_REMOVE(&consumer->queue->line, consumer, line_link);
    consumer->is_in_line = false;
}

static void join_line(struct consumer *consumer) {
    struct consumer_list *line = &consumer->queue->line;
    struct consumer *ahead = TAILQ_LAST(line, consumer_list);
    while (ahead != NULL && ahead->priority < consumer->priority)
        ahead = TAILQ_PREV(ahead, consumer_list, line_link);
    if (ahead != NULL)
        TAILQ_INSERT_AFTER(line, ahead, consumer, line_link);
    else
        TAILQ_INSERT_HEAD(line, consumer, line_link);
    consumer->is_in_line = true;
}

static void offer(struct consumer *consumer) {
    if (consumer == NULL || consumer->queue == NULL || !consumer->is_started ||
        consumer->is_in_line)
        return;
    join_line(consumer);
    if (consumer->queue->ready.count > 0)
        queue_wake(consumer->queue);
}

static bool channel_has_room(const struct channel *channel, const struct consumer *consumer) {
    if (!channel->is_writable || channel->has_failed || channel->is_settling_all)
        return false;
    /* As in RabbitMQ, a channel at its limit holds up its auto-ack consumers too. */
    if (channel->global_prefetch != 0 && channel->consumed_unacked >= channel->global_prefetch)
        return false;
    return consumer->options.no_ack || channel->ledger.count < channel->broker->options.max_unacked;
}

/* A single active consumer is followed only when it has finished what it holds. */
static bool is_active(struct consumer *consumer) {
    struct queue *queue = consumer->queue;
    if (!queue->settings.single_active_consumer)
        return true;
    if (queue->active == NULL || queue->active->unacked == 0)
        queue->active = queue->elected;
    return consumer == queue->active && consumer == queue->elected;
}

static bool has_room(struct consumer *consumer) {
    if (!is_active(consumer) ||
        (consumer->prefetch != 0 && consumer->unacked >= consumer->prefetch))
        return false;
    if (channel_has_room(consumer->channel, consumer))
        return true;
    consumer->channel->is_starved = true;
    return false;
}

struct consumer *consumers_next(struct queue *queue) {
    if (queue->settings.paused || queue->broker->is_stopping)
        return NULL;
    struct consumer *consumer;
    while ((consumer = TAILQ_FIRST(&queue->line)) != NULL && !has_room(consumer))
        leave_line(consumer);
    return consumer;
}

void consumer_pass_turn(struct consumer *consumer) {
    if (TAILQ_NEXT(consumer, line_link) == NULL)
        return;
    leave_line(consumer);
    join_line(consumer);
}

void consumers_resume(struct channel *channel) {
    struct consumer *first = TAILQ_FIRST(&channel->consumers);
    if (!channel->is_starved || first == NULL)
        return;
    channel->is_starved = false;
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
        offer(consumer);
    /* Another has the first chance next time, or one queue could take all of a shared limit. */
    TAILQ_REMOVE(&channel->consumers, first, channel_link);
    TAILQ_INSERT_TAIL(&channel->consumers, first, channel_link);
}

static struct consumer *consumer_new(struct channel *channel,
                                     const struct consumer_options *options) {
    struct buffer holder = {0};
    holder_encode(&holder,
                  &(struct holder){options->tag, channel->identity.peer, channel->identity.user});
    struct consumer *consumer = must_malloc(sizeof *consumer);
    *consumer = (struct consumer){.channel = channel,
                                  .options = *options,
                                  .timeout_ms = QUEUE_UNSET,
                                  .holder = bytes_copy(buffer_bytes(&holder))};
    consumer->options.tag = bytes_copy(options->tag);
    consumer->options.arguments = bytes_copy(options->arguments);
    buffer_free(&holder);
    return consumer;
}

static void consumer_free(struct consumer *consumer) {
    bytes_free(consumer->options.tag);
    bytes_free(consumer->options.arguments);
    bytes_free(consumer->holder);
    free(consumer);
}

struct consumer *consumers_getter(struct channel *channel) {
    if (channel->getter == NULL)
        channel->getter = consumer_new(channel, &(struct consumer_options){0});
    return channel->getter;
}

void consumer_settled(struct consumer *consumer) {
    struct channel *channel = consumer->channel;
    consumer->unacked--;
    if (consumer == channel->getter)
        return;
    channel->consumed_unacked--;
    if (consumer->queue != NULL) {
        /* Room that others on the channel wait for is shared out by consumers_resume. */
        if (!channel->is_starved)
            offer(consumer);
        if (consumer->queue->elected != consumer)
            offer(consumer->queue->elected);
    } else if (consumer->unacked == 0) {
        consumer_free(consumer);
    }
}

/* The earliest consumer of the highest priority. Only a quorum queue unseats one for that. */
static void elect(struct queue *queue) {
    if (!queue->settings.single_active_consumer ||
        (queue->elected != NULL && !queue->settings.quorum))
        return;
    queue->elected = TAILQ_FIRST(&queue->consumers);
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &queue->consumers, queue_link)
        if (consumer->priority > queue->elected->priority)
            queue->elected = consumer;
    offer(queue->elected);
}

static bool read_integer(const struct queue *queue, struct amqp_bytes arguments, const char *name,
                         int64_t *number, struct amqp_error *error) {
    struct amqp_value value;
    return !table_find(arguments, name, &value) || value_to_integer(value, number) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "invalid arg '%s' for " QUEUE_FORMAT ": \"expected integer, got %s\"", name,
                     QUEUE_ARGS(queue), value_type_name(value));
}

static bool channel_admits(struct channel *channel, const struct consumer_options *options,
                           struct amqp_error *error) {
    if (name_index_find(&channel->consumers_by_tag, options->tag) != NULL)
        return amqp_fail(error, AMQP_NOT_ALLOWED, "attempt to reuse consumer tag '%.*s'",
                         BYTES_ARGS(options->tag));
    if (channel->consumer_count >= channel->broker->options.max_consumers)
        return amqp_fail(error, AMQP_NOT_ALLOWED,
                         "reached maximum (%" PRIu64 ") of consumers per channel (max-consumers)",
                         channel->broker->options.max_consumers);
    return true;
}

static bool queue_admits(const struct queue *queue, const struct consumer_options *options,
                         struct amqp_error *error) {
    const struct consumer *other = TAILQ_FIRST(&queue->consumers);
    bool clashes = (other != NULL && (options->exclusive || other->options.exclusive)) ||
                   (options->exclusive && queue->settings.single_active_consumer);
    return !clashes || amqp_fail(error, AMQP_ACCESS_REFUSED, QUEUE_FORMAT " in exclusive use",
                                 QUEUE_ARGS(queue));
}

bool channel_consume(struct channel *channel, struct queue *queue,
                     const struct consumer_options *options, struct amqp_error *error) {
    int64_t priority = 0;
    int64_t timeout_ms = 0;
    if (!channel_admits(channel, options, error) ||
        !read_integer(queue, options->arguments, "x-priority", &priority, error) ||
        !read_integer(queue, options->arguments, "x-consumer-timeout", &timeout_ms, error))
        return false;
    if (timeout_ms < 0)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "invalid arg 'x-consumer-timeout' for " QUEUE_FORMAT
                         ": {value_negative,%" PRId64 "}",
                         QUEUE_ARGS(queue), timeout_ms);
    if (!queue_admits(queue, options, error))
        return false;
    struct consumer *consumer = consumer_new(channel, options);
    consumer->queue = queue;
    consumer->priority = priority;
    consumer->timeout_ms = timeout_ms > 0 ? (uint64_t)timeout_ms : QUEUE_UNSET;
    consumer->prefetch = channel->prefetch;
    name_index_add(&channel->consumers_by_tag, &consumer->by_tag, consumer->options.tag);
    TAILQ_INSERT_TAIL(&channel->consumers, consumer, channel_link);
    TAILQ_INSERT_TAIL(&queue->consumers, consumer, queue_link);
    channel->consumer_count++;
    queue->consumer_count++;
    channel->broker->stats.consumers++;
    elect(queue);
    return true;
}

void channel_start_consumers(struct channel *channel) {
    struct consumer *consumer;
    TAILQ_FOREACH_REVERSE (consumer, &channel->consumers, consumer_list, channel_link) {
        if (consumer->is_started)
            break;
        consumer->is_started = true;
        offer(consumer);
    }
    consumers_resume(channel);
    broker_work(channel->broker);
}

void consumer_cancel(struct consumer *consumer) {
    struct channel *channel = consumer->channel;
    struct queue *queue = consumer->queue;
    leave_line(consumer);
    name_index_remove(&channel->consumers_by_tag, &consumer->by_tag);
    TAILQ_REMOVE(&channel->consumers, consumer, channel_link);
    TAILQ_REMOVE(&queue->consumers, consumer, queue_link);
    channel->consumer_count--;
    queue->consumer_count--;
    channel->broker->stats.consumers--;
    consumer->queue = NULL;
    if (queue->active == consumer)
        queue->active = NULL;
    if (queue->elected == consumer)
        queue->elected = NULL;
    if (consumer->unacked == 0)
        consumer_free(consumer);
    elect(queue);
    queue_touch(queue);
    queue_wake(queue);
    if (queue->consumer_count == 0 && !queue_is_deleted(queue) && queue->identity->auto_delete &&
        !queue->broker->is_stopping)
        vhost_retire_queue(queue->identity->vhost, queue);
}

void channel_cancel(struct channel *channel, struct amqp_bytes consumer_tag) {
    struct consumer *consumer = name_index_find(&channel->consumers_by_tag, consumer_tag);
    if (consumer != NULL)
        consumer_cancel(consumer);
    broker_work(channel->broker);
}

void consumers_close(struct channel *channel) {
    for (struct consumer *consumer = TAILQ_FIRST(&channel->consumers), *next; consumer != NULL;
         consumer = next) {
        next = TAILQ_NEXT(consumer, channel_link);
        consumer_cancel(consumer);
    }
    if (channel->getter != NULL)
        consumer_free(channel->getter);
}

void channel_set_prefetch(struct channel *channel, enum prefetch_scope scope, uint16_t count) {
    channel->global_prefetch = scope == PREFETCH_CHANNEL ? count : 0;
    if (scope != PREFETCH_CHANNEL)
        channel->prefetch = count;
    if (scope == PREFETCH_ALL_CONSUMERS) {
        struct consumer *consumer;
        TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
            consumer->prefetch = count;
    }
    channel->is_starved = true;
}

static void show(struct consumer *consumer, consumer_visitor *visit, void *context) {
    struct queue *queue = consumer->queue;
    struct consumer_info info = {
        .options = consumer->options,
        .queue = queue,
        .channel_context = consumer->channel->context,
        .prefetch = consumer->prefetch,
        .unacked = consumer->unacked,
        .timeout_ms = consumer_timeout_ms(consumer, queue),
        .active = is_active(consumer) || consumer == queue->active,
    };
    visit(context, &info);
}

void channel_each_consumer(struct channel *channel, consumer_visitor *visit, void *context) {
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
        show(consumer, visit, context);
}

void queue_each_consumer(struct queue *queue, consumer_visitor *visit, void *context) {
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &queue->consumers, queue_link)
        show(consumer, visit, context);
}
