/* The life of a consumer. basic.get has one too, which stands as the holder of what it takes. */
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/table.h"
#include "server/broker/channel/internal.h"

static struct consumer *consumer_new(struct channel *channel,
                                     const struct consumer_options *options) {
    struct buffer holder = {0};
    holder_encode(&holder,
                  &(struct holder){options->tag, channel->identity.peer, channel->identity.user});
    struct consumer *consumer = must_malloc(sizeof *consumer);
    *consumer = (struct consumer){.channel = channel,
                                  .options = *options,
                                  .timeout_ms = QUEUE_UNSET,
                                  .holder.encoded = bytes_copy(buffer_bytes(&holder))};
    consumer->options.tag = bytes_copy(options->tag);
    consumer->options.arguments = bytes_copy(options->arguments);
    buffer_free(&holder);
    return consumer;
}

static void consumer_free(struct consumer *consumer) {
    bytes_free(consumer->options.tag);
    bytes_free(consumer->options.arguments);
    bytes_free(consumer->holder.encoded);
    free(consumer);
}

void consumer_settled(struct consumer *consumer) {
    struct channel *channel = consumer->channel;
    consumer->unacked--;
    if (consumer == channel->getter)
        return;
    channel->consumed_unacked--;
    ready_end_isolation(consumer);
    if (consumer->set != NULL) {
        /* Room that others on the channel wait for is shared out by ready_resume. */
        if (!channel->is_starved)
            ready_offer(consumer);
        if (consumer->set->elected != consumer)
            ready_offer(consumer->set->elected);
    } else if (consumer->unacked == 0) {
        consumer_free(consumer);
    }
}

/* The earliest consumer of the highest priority. Only a quorum queue unseats one for that. */
static void elect(struct consumer_set *set) {
    const struct queue_settings *settings = queue_settings(set->queue);
    if (!settings->single_active_consumer || (set->elected != NULL && !settings->quorum))
        return;
    set->elected = TAILQ_FIRST(&set->all);
    ready_offer(set->elected);
}

/* May free the consumer, and delete its queue. */
static void cancel(struct consumer *consumer) {
    struct channel *channel = consumer->channel;
    struct consumer_set *set = consumer->set;
    ready_remove(consumer);
    ready_end_isolation(consumer);
    name_index_remove(&channel->consumers_by_tag, &consumer->by_tag);
    TAILQ_REMOVE(&channel->consumers, consumer, channel_link);
    TAILQ_REMOVE(&set->all, consumer, set_link);
    channel->consumer_count--;
    channel->all->consumer_count--;
    consumer->set = NULL;
    if (set->active == consumer)
        set->active = NULL;
    if (set->elected == consumer)
        set->elected = NULL;
    if (consumer->unacked == 0)
        consumer_free(consumer);
    elect(set);
    queue_remove_consumer(set->queue);
}

static bool has_demand(struct consumer_set *set) {
    return ready_next(set) != NULL;
}

static void close_set(struct consumer_set *set) {
    for (struct consumer *consumer = TAILQ_FIRST(&set->all), *next; consumer != NULL;
         consumer = next) {
        next = TAILQ_NEXT(consumer, set_link);
        struct channel *channel = consumer->channel;
        channel->events->cancelled(channel->context, consumer->options.tag);
        cancel(consumer);
    }
    unacked_times_free(&set->unacked_times);
    free(set);
}

static struct consumer_set *set_of(struct channels *channels, struct queue *queue) {
    static const struct consumer_hooks hooks = {.has_demand = has_demand,
                                                .deliver = delivery_send,
                                                .deliver_alone = delivery_send_alone,
                                                .timeout_shortened = timeouts_shorten,
                                                .close = close_set};
    struct consumer_set *set = queue_consumers(queue);
    if (set != NULL)
        return set;
    set = must_malloc(sizeof *set);
    *set = (struct consumer_set){.channels = channels, .queue = queue};
    TAILQ_INIT(&set->all);
    TAILQ_INIT(&set->ready);
    queue_attach_consumers(queue, set, &hooks);
    return set;
}

static bool read_integer(const struct queue *queue, struct amqp_bytes arguments, const char *name,
                         int64_t *number, struct amqp_error *error) {
    struct amqp_value value;
    return !table_find(arguments, name, &value) || value_to_integer(value, number) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "invalid arg '%s' for " QUEUE_FORMAT ": \"expected integer, got %s\"", name,
                     QUEUE_ARGS(queue_identity(queue)), value_type_name(value));
}

static bool channel_admits(struct channel *channel, const struct consumer_options *options,
                           struct amqp_error *error) {
    uint64_t limit = channel->all->options->max_consumers;
    if (name_index_find(&channel->consumers_by_tag, options->tag) != NULL)
        return amqp_fail(error, AMQP_NOT_ALLOWED, "attempt to reuse consumer tag '%.*s'",
                         BYTES_ARGS(options->tag));
    return channel->consumer_count < limit ||
           amqp_fail(error, AMQP_NOT_ALLOWED,
                     "reached maximum (%" PRIu64 ") of consumers per channel (max-consumers)",
                     limit);
}

static bool set_admits(const struct consumer_set *set, const struct consumer_options *options,
                       struct amqp_error *error) {
    const struct consumer *other = TAILQ_FIRST(&set->all);
    bool clashes = (other != NULL && (options->exclusive || other->options.exclusive)) ||
                   (options->exclusive && queue_settings(set->queue)->single_active_consumer);
    return !clashes || amqp_fail(error, AMQP_ACCESS_REFUSED, QUEUE_FORMAT " in exclusive use",
                                 QUEUE_ARGS(queue_identity(set->queue)));
}

/* Only a queue with a single active consumer needs them in order. */
static void join_set(struct consumer_set *set, struct consumer *consumer) {
    struct consumer *ahead = TAILQ_LAST(&set->all, consumer_list);
    if (ahead != NULL && queue_settings(set->queue)->single_active_consumer) {
        if (TAILQ_FIRST(&set->all)->priority < consumer->priority)
            ahead = NULL;
        while (ahead != NULL && ahead->priority < consumer->priority)
            ahead = TAILQ_PREV(ahead, consumer_list, set_link);
    }
    if (ahead != NULL)
        TAILQ_INSERT_AFTER(&set->all, ahead, consumer, set_link);
    else
        TAILQ_INSERT_HEAD(&set->all, consumer, set_link);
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
                         QUEUE_ARGS(queue_identity(queue)), timeout_ms);
    struct consumer_set *set = set_of(channel->all, queue);
    if (!set_admits(set, options, error))
        return false;
    struct consumer *consumer = consumer_new(channel, options);
    consumer->set = set;
    consumer->priority = priority;
    consumer->timeout_ms = timeout_ms > 0 ? (uint64_t)timeout_ms : QUEUE_UNSET;
    consumer->prefetch = channel->prefetch;
    name_index_add(&channel->consumers_by_tag, &consumer->by_tag, consumer->options.tag);
    TAILQ_INSERT_TAIL(&channel->consumers, consumer, channel_link);
    join_set(set, consumer);
    channel->consumer_count++;
    channel->all->consumer_count++;
    queue_add_consumer(queue, timeout_ms > 0);
    elect(set);
    return true;
}

void channel_start_consumers(struct channel *channel) {
    struct consumer *consumer;
    TAILQ_FOREACH_REVERSE (consumer, &channel->consumers, consumer_list, channel_link) {
        if (consumer->is_started)
            break;
        consumer->is_started = true;
        ready_offer(consumer);
    }
    ready_resume(channel);
    queues_work(channel->all->queues);
}

void channel_cancel(struct channel *channel, struct amqp_bytes consumer_tag) {
    struct consumer *consumer = name_index_find(&channel->consumers_by_tag, consumer_tag);
    if (consumer != NULL)
        cancel(consumer);
    queues_work(channel->all->queues);
}

void consumers_close(struct channel *channel) {
    for (struct consumer *consumer = TAILQ_FIRST(&channel->consumers), *next; consumer != NULL;
         consumer = next) {
        next = TAILQ_NEXT(consumer, channel_link);
        cancel(consumer);
    }
}

void consumers_free_getter(struct channel *channel) {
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

enum outcome channel_get(struct channel *channel, struct queue *queue, bool no_ack,
                         struct delivery *delivery, struct amqp_error *error) {
    uint64_t limit = channel->all->options->max_unacked;
    if (!no_ack && channel->unacked.count >= limit) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  "the channel already holds %" PRIu64 " unacked messages (max-unacked)", limit);
        return OUTCOME_FAILED;
    }
    queue_touch(queue);
    struct entry *entry;
    if (queue_peek(queue, &entry) == OUTCOME_LATER)
        return OUTCOME_LATER;
    *delivery = (struct delivery){0};
    if (entry == NULL) {
        COUNT_MESSAGE(channel, queue, got_empty);
        return OUTCOME_DONE;
    }
    set_of(channel->all, queue);
    if (channel->getter == NULL)
        channel->getter = consumer_new(channel, &(struct consumer_options){0});
    delivery_take(channel->getter, entry, no_ack, delivery);
    if (no_ack)
        COUNT_MESSAGE(channel, queue, got_no_ack);
    else
        COUNT_MESSAGE(channel, queue, got);
    delivery->messages_left = queue_finish_get(queue);
    return OUTCOME_DONE;
}

static struct consumer_info describe(struct consumer *consumer) {
    struct queue *queue = consumer->set->queue;
    return (struct consumer_info){
        .options = consumer->options,
        .queue = queue,
        .channel_context = consumer->channel->context,
        .prefetch = consumer->prefetch,
        .unacked = consumer->unacked,
        .timeout_ms = consumer_timeout_ms(consumer, queue),
        .active = consumer_is_active(consumer),
    };
}

bool channel_find_consumer(struct channel *channel, struct amqp_bytes tag,
                           struct consumer_info *info) {
    struct consumer *consumer = name_index_find(&channel->consumers_by_tag, tag);
    if (consumer != NULL)
        *info = describe(consumer);
    return consumer != NULL;
}

static void show(struct consumer *consumer, consumer_visitor *visit, void *context) {
    struct consumer_info info = describe(consumer);
    visit(context, &info);
}

void channel_each_consumer(struct channel *channel, consumer_visitor *visit, void *context) {
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
        show(consumer, visit, context);
}

void queue_each_consumer(struct queue *queue, consumer_visitor *visit, void *context) {
    struct consumer_set *set = queue_consumers(queue);
    struct consumer *consumer;
    if (set != NULL)
        TAILQ_FOREACH (consumer, &set->all, set_link)
            show(consumer, visit, context);
}
