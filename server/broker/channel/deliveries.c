/* Handing a message to a consumer or to basic.get. */
#include "server/broker/channel/internal.h"
#include "server/broker/queue/rewrite.h"

static struct amqp_bytes properties_to_send(struct channels *channels, const struct entry *entry) {
    const struct queue_settings *settings = queue_settings(entry_queue(entry));
    if (entry_returns(entry) == 0 ||
        !(settings->quorum || settings->delivery_limit != QUEUE_UNSET ||
          settings->retry_type != RETRY_DISABLED))
        return entry_message(entry)->properties;
    struct buffer *properties = &channels->sent_properties;
    properties->size = 0;
    rewrite_delivery_count(properties, entry_message(entry), entry_returns(entry));
    return buffer_bytes(properties);
}

static void hold(struct consumer *consumer, struct entry *entry, uint64_t tag) {
    struct channel *channel = consumer->channel;
    struct queue *queue = queue_retain(entry_queue(entry));
    entry_hold(entry, &consumer->holder);
    unacked_table_add(&channel->unacked,
                      (struct unacked){.tag = tag,
                                       .since = channel->all->clock->steady & UINT64_MAX >> 2,
                                       .entry = entry,
                                       .consumer = consumer});
    unacked_times_add(&queue_consumers(queue)->unacked_times, channel->all->clock->steady);
    consumer->unacked++;
    channel->consumed_unacked += consumer != channel->getter;
    timeouts_note_delivery(channel, consumer_timeout_ms(consumer, queue));
    bodies_note_delivery(channel);
}

void delivery_take(struct consumer *consumer, struct entry *entry, bool no_ack,
                   struct delivery *delivery) {
    struct channel *channel = consumer->channel;
    struct queue *queue = entry_queue(entry);
    queue_take(queue, entry);
    delivery->consumer_tag = consumer->options.tag;
    delivery->tag = ++channel->last_tag;
    delivery->redelivered = entry_is(entry, ENTRY_REDELIVERED);
    delivery->message = message_retain(entry_message(entry));
    delivery->properties = properties_to_send(channel->all, entry);
    delivery->messages_left = 0;
    if (delivery->redelivered)
        COUNT_MESSAGE(channel, queue, redelivered);
    if (no_ack) {
        confirms_note_ack(entry);
        entry_count_delivery(entry);
        queue_ack(entry, (struct last_holder){consumer->holder.encoded, channel->all->clock->now});
    } else {
        hold(consumer, entry, delivery->tag);
    }
}

void delivery_send(struct consumer_set *set, struct entry *entry) {
    struct consumer *consumer = TAILQ_FIRST(&set->ready);
    struct channel *channel = consumer->channel;
    struct delivery delivery;
    delivery_take(consumer, entry, consumer->options.no_ack, &delivery);
    if (consumer->options.no_ack)
        COUNT_MESSAGE(channel, set->queue, delivered_no_ack);
    else
        COUNT_MESSAGE(channel, set->queue, delivered);
    ready_pass_turn(consumer);
    if (!channel->events->deliver(channel->context, &delivery))
        channel->is_writable = false;
    message_release(delivery.message);
}

bool delivery_send_alone(struct consumer_set *set, struct entry *entry) {
    struct consumer *consumer = ready_next_idle(set);
    if (consumer == NULL)
        return false;
    delivery_send(set, entry);
    if (consumer->unacked > 0)
        ready_isolate(consumer);
    return true;
}
