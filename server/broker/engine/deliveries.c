/* Handing a message to a consumer or to basic.get, and taking it back from one that is stuck. */
#include <inttypes.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/rewrite.h"

static struct amqp_bytes properties_to_send(const struct entry *entry) {
    struct queue *queue = entry->subqueue->queue;
    const struct queue_settings *settings = &queue->settings;
    if (entry->returns == 0 || !(settings->quorum || settings->delivery_limit != QUEUE_UNSET ||
                                 settings->retry_type != RETRY_DISABLED))
        return entry->message->properties;
    struct buffer *properties = &queue->broker->sent_properties;
    properties->size = 0;
    rewrite_delivery_count(properties, entry->message, entry->returns);
    return buffer_bytes(properties);
}

void deliveries_review_timeout(struct channel *channel, uint64_t timeout_ms) {
    channel->shortest_timeout_ms = min_u64(channel->shortest_timeout_ms, timeout_ms);
    if (channel->ledger.count > 0)
        timer_fire_by(&channel->broker->timers, &channel->timer, channel->broker->now);
}

static void hold(struct consumer *consumer, struct entry *entry, uint64_t tag) {
    struct channel *channel = consumer->channel;
    struct broker *broker = channel->broker;
    struct queue *queue = queue_retain(entry->subqueue->queue);
    entry_hold(entry, consumer);
    ledger_add(&channel->ledger, (struct holding){tag, broker->now, entry, consumer});
    consumer->unacked++;
    channel->consumed_unacked += consumer != channel->getter;
    uint64_t timeout_ms = consumer_timeout_ms(consumer, queue);
    if (timeout_ms != QUEUE_UNSET) {
        channel->shortest_timeout_ms = min_u64(channel->shortest_timeout_ms, timeout_ms);
        timer_fire_by(&broker->timers, &channel->timer, time_after(broker->now + 1, timeout_ms));
    }
    bodies_note_delivery(channel);
}

/* The caller releases the delivery's message. */
static struct delivery take(struct consumer *consumer, struct entry *entry, bool no_ack) {
    struct channel *channel = consumer->channel;
    struct queue *queue = entry->subqueue->queue;
    subqueue_pop(entry->subqueue);
    mark_note_delivery(entry);
    struct delivery delivery = {
        .consumer_tag = consumer->options.tag,
        .tag = ++channel->last_tag,
        .redelivered = entry_is(entry, ENTRY_REDELIVERED),
        .message = message_retain(entry->message),
        .properties = properties_to_send(entry),
    };
    if (delivery.redelivered)
        COUNT_MESSAGE(channel, queue, redelivered);
    if (no_ack) {
        entry_end(entry, ENDING_ACKED);
        entry_free(entry);
    } else {
        hold(consumer, entry, delivery.tag);
    }
    return delivery;
}

void deliver(struct consumer *consumer, struct entry *entry) {
    struct channel *channel = consumer->channel;
    struct delivery delivery = take(consumer, entry, consumer->options.no_ack);
    if (consumer->options.no_ack)
        COUNT_MESSAGE(channel, consumer->queue, delivered_no_ack);
    else
        COUNT_MESSAGE(channel, consumer->queue, delivered);
    consumer_pass_turn(consumer);
    if (!channel->events->deliver(channel->context, &delivery))
        channel->is_writable = false;
    message_release(delivery.message);
}

enum outcome channel_get(struct channel *channel, struct queue *queue, bool no_ack,
                         struct delivery *delivery, struct amqp_error *error) {
    struct broker *broker = channel->broker;
    if (!no_ack && channel->ledger.count >= broker->options.max_unacked) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  "the channel already holds %" PRIu64 " unacked messages (max-unacked)",
                  broker->options.max_unacked);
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
    *delivery = take(consumers_getter(channel), entry, no_ack);
    if (no_ack)
        COUNT_MESSAGE(channel, queue, got_no_ack);
    else
        COUNT_MESSAGE(channel, queue, got);
    queue_expire(queue);
    delivery->messages_left = queue->ready.count;
    /* For the expiry of the next. It waits for the turn, as no delivery may overtake this one. */
    queue_wake(queue);
    return OUTCOME_DONE;
}

static void fail_channel(struct channel *channel, const struct holding *holding,
                         uint64_t timeout_ms) {
    struct amqp_error error;
    log_warning("consumer '%.*s' at %.*s has held a message of " QUEUE_FORMAT
                " for more than %" PRIu64 " ms: closing its channel",
                BYTES_ARGS(holding->consumer->options.tag), BYTES_ARGS(channel->identity.peer),
                QUEUE_ARGS(holding->entry->subqueue->queue), timeout_ms);
    amqp_fail(&error, AMQP_PRECONDITION_FAILED,
              "delivery acknowledgement on channel %u timed out. Timeout value used: %" PRIu64
              " ms. This timeout value can be configured, see consumers doc guide to learn more",
              channel->identity.number, timeout_ms);
    channel->has_failed = true;
    channel->events->failed(channel->context, &error);
}

void deliveries_time_out(struct timer *timer) {
    struct channel *channel = CONTAINER_OF(timer, struct channel, timer);
    const struct ledger *ledger = &channel->ledger;
    uint64_t next = UINT64_MAX;
    for (size_t i = ledger->first; i < ledger->end && !channel->has_failed; i++) {
        const struct holding *holding = &ledger->items[i];
        if (time_after(holding->since, channel->shortest_timeout_ms) >= next)
            break;
        if (holding->entry == NULL || holding_is_void(holding))
            continue;
        uint64_t timeout_ms =
            consumer_timeout_ms(holding->consumer, holding->entry->subqueue->queue);
        uint64_t deadline = time_after(holding->since + 1, timeout_ms);
        if (deadline <= channel->broker->now) {
            fail_channel(channel, holding, timeout_ms);
            return;
        }
        next = min_u64(next, deadline);
    }
    timer_fire_by(&channel->broker->timers, timer, next);
}
