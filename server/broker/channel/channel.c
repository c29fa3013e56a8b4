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

void channel_note_clean_close(struct channel *channel) {
    channel->is_closed_by_client = !channel->has_failed;
}

bool channel_begin_close(struct channel *channel) {
    channel->is_closing = true;
    transaction_close(channel);
    returns_begin(channel, DISPOSITION_REJECT_REQUEUE);
    return channel->returns.count == 0;
}

static void channel_free(struct channel *channel) {
    consumers_free_getter(channel);
    LIST_REMOVE(channel, link);
    free(channel->publish.targets.items);
    free(channel->unacked.items);
    free(channel);
}

void channel_close(struct channel *channel) {
    struct channels *all = channel->all;
    channel->is_closed = true;
    all->publishes.publishers -= channel->counters.published > 0;
    pending_reset(all, &channel->publish);
    confirms_close(channel);
    bool is_empty = channel_begin_close(channel);
    consumers_close(channel);
    bodies_forget_channel(channel);
    timer_cancel(&all->clock->steady_timers, &channel->timer);
    if (is_empty)
        channel_free(channel);
    queues_work(all->queues);
}

void channels_continue_returns(struct channels *channels, bool all) {
    for (struct channel *next = TAILQ_FIRST(&channels->returning), *channel;
         (channel = next) != NULL && (all || commit_has_bulk_steps(channels->committer));) {
        next = TAILQ_NEXT(channel, returns.link);
        returns_continue(channel, all);
        if (!channel->is_closed) {
            unacked_table_trim(&channel->unacked);
            ready_resume(channel);
        } else if (channel->returns.count == 0) {
            channel_free(channel);
        }
    }
}

bool channels_have_returns(const struct channels *channels) {
    return !TAILQ_EMPTY(&channels->returning);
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
