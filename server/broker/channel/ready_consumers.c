/* A consumer that has no room stops being ready, and joins at the back when it has again, so that
 * choosing one costs nothing for those that are busy. */
#include "server/broker/channel/internal.h"

void ready_remove(struct consumer *consumer) {
    if (consumer->is_ready)
        TAILQ_REMOVE(&consumer->set->ready, consumer, ready_link);
    consumer->is_ready = false;
}

/* The search comes from both ends, so that many idle consumers of a low priority cost nothing. */
static void ready_add(struct consumer *consumer) {
    struct consumer_list *ready = &consumer->set->ready;
    struct consumer *ahead = TAILQ_LAST(ready, consumer_list), *behind = TAILQ_FIRST(ready);
    while (ahead != NULL && ahead->priority < consumer->priority &&
           behind->priority >= consumer->priority) {
        ahead = TAILQ_PREV(ahead, consumer_list, ready_link);
        behind = TAILQ_NEXT(behind, ready_link);
    }
    if (ahead == NULL)
        TAILQ_INSERT_HEAD(ready, consumer, ready_link);
    else if (ahead->priority >= consumer->priority)
        TAILQ_INSERT_AFTER(ready, ahead, consumer, ready_link);
    else
        TAILQ_INSERT_BEFORE(behind, consumer, ready_link);
    consumer->is_ready = true;
}

void ready_offer(struct consumer *consumer) {
    if (consumer == NULL || consumer->set == NULL || !consumer->is_started ||
        (consumer->is_ready && !consumer->set->awaits_idle))
        return;
    if (!consumer->is_ready)
        ready_add(consumer);
    queue_note_demand(consumer->set->queue);
}

static bool channel_has_room(const struct channel *channel, const struct consumer *consumer) {
    if (!channel->is_writable || channel->has_failed || channel->is_closing ||
        channel->is_settling_all)
        return false;
    /* As in RabbitMQ, a channel at its limit holds up its auto-ack consumers too. */
    if (channel->global_prefetch != 0 && channel->consumed_unacked >= channel->global_prefetch)
        return false;
    return consumer->options.no_ack || channel->unacked.count < channel->all->options->max_unacked;
}

/* A single active consumer is followed only when it has finished what it holds. */
bool consumer_is_active(struct consumer *consumer) {
    struct consumer_set *set = consumer->set;
    if (!queue_settings(set->queue)->single_active_consumer)
        return true;
    if (set->active == NULL || set->active->unacked == 0)
        set->active = set->elected;
    return consumer == set->active;
}

static bool has_room(struct consumer *consumer) {
    const struct consumer *elected = consumer->set->elected;
    if (!consumer_is_active(consumer) || (elected != NULL && consumer != elected) ||
        consumer->isolation.position != 0 ||
        (consumer->prefetch != 0 && consumer->unacked >= consumer->prefetch))
        return false;
    if (channel_has_room(consumer->channel, consumer))
        return true;
    consumer->channel->is_starved = true;
    return false;
}

struct consumer *ready_next(struct consumer_set *set) {
    struct consumer *consumer;
    while ((consumer = TAILQ_FIRST(&set->ready)) != NULL && !has_room(consumer))
        ready_remove(consumer);
    return consumer;
}

struct consumer *ready_next_idle(struct consumer_set *set) {
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &set->ready, ready_link)
        if (consumer->unacked == 0 && has_room(consumer))
            break;
    set->awaits_idle = consumer == NULL;
    if (consumer != NULL) {
        TAILQ_REMOVE(&set->ready, consumer, ready_link);
        TAILQ_INSERT_HEAD(&set->ready, consumer, ready_link);
    }
    return consumer;
}

static void on_isolation_over(struct timer *timer) {
    ready_offer(CONTAINER_OF(timer, struct consumer, isolation));
}

void ready_isolate(struct consumer *consumer) {
    struct broker_clock *clock = consumer->channel->all->clock;
    consumer->isolation.fire = on_isolation_over;
    timer_fire_by(&clock->steady_timers, &consumer->isolation, clock->steady + ISOLATION_MS);
    ready_remove(consumer);
}

void ready_end_isolation(struct consumer *consumer) {
    if (consumer->isolation.position != 0)
        timer_cancel(&consumer->channel->all->clock->steady_timers, &consumer->isolation);
}

void ready_pass_turn(struct consumer *consumer) {
    if (TAILQ_NEXT(consumer, ready_link) == NULL)
        return;
    ready_remove(consumer);
    ready_add(consumer);
}

void ready_resume(struct channel *channel) {
    struct consumer *first = TAILQ_FIRST(&channel->consumers);
    if (!channel->is_starved || first == NULL)
        return;
    channel->is_starved = false;
    struct consumer *consumer;
    TAILQ_FOREACH (consumer, &channel->consumers, channel_link)
        ready_offer(consumer);
    /* Another has the first chance next time, or one queue could take all of a shared limit. */
    TAILQ_REMOVE(&channel->consumers, first, channel_link);
    TAILQ_INSERT_TAIL(&channel->consumers, first, channel_link);
}
