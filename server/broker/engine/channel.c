/* The life of a channel. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"

struct channel *channel_open(struct broker *broker, const struct channel_identity *identity,
                             const struct channel_events *events, void *context) {
    struct channel *channel = must_malloc(sizeof *channel);
    *channel = (struct channel){
        .broker = broker,
        .identity = *identity,
        .events = events,
        .context = context,
        .is_writable = true,
        .timer.fire = deliveries_time_out,
        .shortest_timeout_ms = QUEUE_UNSET,
    };
    TAILQ_INIT(&channel->consumers);
    TAILQ_INIT(&channel->confirms.receipts);
    LIST_INSERT_HEAD(&broker->channels, channel, link);
    return channel;
}

void channel_close(struct channel *channel) {
    struct broker *broker = channel->broker;
    channel->is_writable = false;
    intake_reset(broker, &channel->intake);
    transaction_close(channel);
    confirms_close(channel);
    holdings_give_back(channel, VERDICT_REJECT_REQUEUE);
    consumers_close(channel);
    bodies_forget_channel(channel);
    timer_cancel(&broker->timers, &channel->timer);
    LIST_REMOVE(channel, link);
    free(channel->intake.targets.items);
    free(channel->ledger.items);
    free(channel);
    broker_work(broker);
}

void channel_set_writable(struct channel *channel, bool writable) {
    channel->is_writable = writable;
    if (!writable)
        return;
    consumers_resume(channel);
    broker_work(channel->broker);
}

struct channel_info channel_info(const struct channel *channel) {
    struct channel_info info = {
        .confirms = channel->confirms.selected,
        .prefetch = channel->prefetch,
        .global_prefetch = channel->global_prefetch,
        .consumers = channel->consumer_count,
        .unacked = channel->ledger.count,
        .unconfirmed = channel->confirms.receipt_count,
        .counters = channel->counters,
    };
    if (channel->transaction != NULL)
        transaction_describe(channel->transaction, &info);
    return info;
}
