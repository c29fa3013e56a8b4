/* Where a message goes that is not acked: back to its place, into a backoff, to the dead-letter
 * exchange, or among the parked. Leaving and arriving are in one batch, so a move is atomic. */
#include <math.h>
#include <stdlib.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/rewrite.h"

/* A full queue may dead-letter a dead letter that it refuses, and so on: this many times. */
enum { REFUSALS_IN_A_ROW_MAX = 8 };

static void drop_cycles(struct targets *targets, const struct message *letter) {
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        const struct queue *queue = targets->items[i].queue;
        if (queue == NULL || !rewrite_is_cycle(letter, queue->identity->name))
            targets->items[kept++] = targets->items[i];
    }
    targets->count = kept;
}

bool dead_letter(struct queue *queue, const struct arrival *arrival, enum death_reason reason) {
    struct broker *broker = queue->broker;
    const struct queue_settings *settings = &queue->settings;
    if (!settings->has_dead_letter_exchange || broker->dead_letter_depth == REFUSALS_IN_A_ROW_MAX)
        return false;
    struct death death = {
        .queue = queue->identity->name,
        .reason = reason,
        .at = broker->now,
        .exchange = settings->dead_letter_exchange,
        .routing_key = settings->has_dead_letter_key ? settings->dead_letter_key
                                                     : arrival->message->routing_key,
        .keeps_hidden_keys = !settings->has_dead_letter_key,
    };
    struct message *letter = rewrite_dead(arrival->message, &death);
    letter->id = broker_new_id(broker);
    letter->enqueued_at = broker->now;

    struct route route = route_of(letter);
    route.ignore_cc = settings->has_dead_letter_key;
    struct targets targets = {0};
    vhost_route(queue->identity->vhost, letter->exchange, &route, &targets);
    drop_cycles(&targets, letter);
    broker->dead_letter_depth++;
    struct spread spread = targets_accept(
        &targets, &(struct arrival){.message = letter, .durable = arrival->durable, .gated = true});
    broker->dead_letter_depth--;
    free(targets.items);
    message_release(letter);
    bool was_taken = spread.accepted + spread.duplicates + spread.diverted > 0;
    broker->stats.dead_lettered[reason] += was_taken;
    return was_taken;
}

void entry_die(struct entry *entry, enum death_reason reason) {
    struct queue *queue = entry->subqueue->queue;
    if (entry->message == NULL) {
        entry_end(entry, entry_is(entry, ENTRY_DAMAGED) ? ENDING_DAMAGED : ENDING_DROPPED);
        entry_free(entry);
        return;
    }
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    if (!dead_letter(queue, &arrival, reason) &&
        (reason == DEATH_DELIVERY_LIMIT || queue->settings.parks_dead_letters))
        subqueue_append(queue_subqueue(queue, SUBQUEUE_PARKED), &arrival);
    message_release(arrival.message);
}

bool entry_is_poison(const struct entry *entry) {
    return entry->returns > entry->subqueue->queue->settings.delivery_limit;
}

static uint64_t backoff_ms(const struct queue_settings *settings, uint16_t returns) {
    double factor =
        settings->retry_multiplier > 0 ? pow(settings->retry_multiplier, returns - 1) : returns;
    double wait = (double)settings->retry_min_ms * factor;
    return min_u64(wait < 0x1p62 ? (uint64_t)ceil(wait) : UINT64_C(1) << 62,
                   settings->retry_max_ms);
}

/* Whether moving it on makes it a dead letter, of which there can be many copies. */
static bool multiplies(const struct entry *entry) {
    return entry_is_poison(entry) && entry->subqueue->queue->settings.has_dead_letter_exchange;
}

/* The entry has its message, or is damaged. */
static void move_on(struct entry *entry) {
    struct queue *queue = entry->subqueue->queue;
    if (entry->message == NULL || entry_is_poison(entry)) {
        entry_die(entry, DEATH_DELIVERY_LIMIT);
        return;
    }
    struct arrival arrival = entry_depart(entry);
    entry_free(entry);
    delays_add(queue, &arrival, backoff_ms(&queue->settings, arrival.returns));
    message_release(arrival.message);
}

void entry_give_back(struct entry *entry, enum retry_type kind) {
    struct queue *queue = entry->subqueue->queue;
    bool counts = !queue->broker->is_stopping;
    if (counts)
        entry->returns = count_up(entry->returns);
    entry_record_return(entry);
    if (!counts || !(entry_is_poison(entry) || queue->settings.retry_type & kind))
        subqueue_put_back(entry);
    else if (entry->message != NULL && (!multiplies(entry) || disk_admits_copies(queue->broker)))
        move_on(entry);
    else
        entry_heap_push(&queue->leaving, entry);
    queue_wake(queue);
}

void queue_move_leaving(struct queue *queue) {
    while (queue->leaving.count > 0) {
        const struct entry *entry = entry_heap_at(&queue->leaving, 0);
        if (entry->message == NULL && !entry_is(entry, ENTRY_DAMAGED)) {
            bodies_fetch_heap(queue, &queue->leaving);
            return;
        }
        if (!(multiplies(entry) ? queue_may_route(queue) : queue_may_step(queue)))
            return;
        move_on(entry_heap_pop(&queue->leaving));
    }
}
