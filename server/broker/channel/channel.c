/* The life of a channel. */
#include "server/broker/channel/channel.h"

#include <stdlib.h>

#include "server/broker/channel/internal.h"

struct channel *channel_open(struct channels *channels, const struct channel_identity *identity,
                             const struct channel_events *events, void *context) {
    struct channel *channel = must_malloc(sizeof *channel);
    *channel = (struct channel){
        .all = channels,
        .identity = *identity,
        .events = events,
        .context = context,
        .is_writable = true,
        .timer.fire = timeouts_check,
        .shortest_timeout_ms = QUEUE_UNSET,
    };
    TAILQ_INIT(&channel->consumers);
    TAILQ_INIT(&channel->confirms.pending);
    LIST_INSERT_HEAD(&channels->open, channel, link);
    return channel;
}

void channel_close(struct channel *channel) {
    struct channels *all = channel->all;
    channel->is_writable = false;
    pending_reset(all, &channel->publish);
    transaction_close(channel);
    confirms_close(channel);
    unacked_settle_all(channel, DISPOSITION_REJECT_REQUEUE);
    consumers_close(channel);
    bodies_forget_channel(channel);
    timer_cancel(&all->clock->steady_timers, &channel->timer);
    LIST_REMOVE(channel, link);
    free(channel->publish.targets.items);
    free(channel->unacked.items);
    free(channel);
    queues_work(all->queues);
}

void channel_set_writable(struct channel *channel, bool writable) {
    channel->is_writable = writable;
    if (!writable)
        return;
    ready_resume(channel);
    queues_work(channel->all->queues);
}

struct channel_info channel_info(const struct channel *channel) {
    struct channel_info info = {
        .confirms = channel->confirms.selected,
        .prefetch = channel->prefetch,
        .global_prefetch = channel->global_prefetch,
        .consumers = channel->consumer_count,
        .unacked = channel->unacked.count,
        .unconfirmed = channel->confirms.pending_count,
        .counters = channel->counters,
    };
    if (channel->transaction != NULL)
        transaction_describe(channel->transaction, &info);
    return info;
}
