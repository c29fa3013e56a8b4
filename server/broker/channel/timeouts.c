/* Closing the channel of a consumer that holds a delivery for too long. */
#include <inttypes.h>

#include "base/log.h"
#include "server/broker/channel/internal.h"

void timeouts_note_delivery(struct channel *channel, uint64_t timeout_ms) {
    struct broker_clock *clock = channel->all->clock;
    if (timeout_ms == QUEUE_UNSET)
        return;
    channel->shortest_timeout_ms = min_u64(channel->shortest_timeout_ms, timeout_ms);
    timer_fire_by(&clock->steady_timers, &channel->timer,
                  time_after(clock->steady + 1, timeout_ms));
}

void timeouts_shorten(struct consumer_set *set, uint64_t timeout_ms) {
    struct broker_clock *clock = set->channels->clock;
    if (queue_counts(set->queue).unacked == 0)
        return;
    struct channel *channel;
    LIST_FOREACH (channel, &set->channels->open, link) {
        channel->shortest_timeout_ms = min_u64(channel->shortest_timeout_ms, timeout_ms);
        if (channel->unacked.count > 0 && !channel->is_closed)
            timer_fire_by(&clock->steady_timers, &channel->timer, clock->steady);
    }
}

static void fail_channel(struct channel *channel, const struct unacked *unacked,
                         uint64_t timeout_ms) {
    const struct queue_identity *queue = queue_identity(entry_queue(unacked->entry));
    struct amqp_error error;
    log_warning("consumer '%.*s' at %.*s has held a message of " QUEUE_FORMAT
                " for more than %" PRIu64 " ms: closing its channel",
                BYTES_ARGS(unacked->consumer->options.tag), BYTES_ARGS(channel->identity.peer),
                QUEUE_ARGS(queue), timeout_ms);
    amqp_fail(&error, AMQP_PRECONDITION_FAILED,
              "delivery acknowledgement on channel %u timed out. Timeout value used: %" PRIu64
              " ms. This timeout value can be configured, see consumers doc guide to learn more",
              channel->identity.number, timeout_ms);
    channel->has_failed = true;
    channel->events->failed(channel->context, &error);
}

void timeouts_check(struct timer *timer) {
    struct channel *channel = CONTAINER_OF(timer, struct channel, timer);
    struct broker_clock *clock = channel->all->clock;
    const struct unacked_table *table = &channel->unacked;
    uint64_t next = UINT64_MAX;
    for (size_t i = table->first; i < table->end && !channel->has_failed; i++) {
        const struct unacked *unacked = &table->items[i];
        uint64_t since = unacked->since;
        if (time_after(since, channel->shortest_timeout_ms) >= next)
            break;
        if (unacked->entry == NULL || unacked->is_returning || unacked_is_void(unacked))
            continue;
        uint64_t timeout_ms = consumer_timeout_ms(unacked->consumer, entry_queue(unacked->entry));
        uint64_t deadline = time_after(since + 1, timeout_ms);
        if (deadline <= clock->steady) {
            fail_channel(channel, unacked, timeout_ms);
            return;
        }
        next = min_u64(next, deadline);
    }
    timer_fire_by(&clock->steady_timers, timer, next);
}
