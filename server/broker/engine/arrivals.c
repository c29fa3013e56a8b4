/* The rules by which a queue takes a message, however that came to it. */
#include "protocol/properties.h"
#include "server/broker/engine/engine.h"

void targets_retain(const struct targets *targets) {
    for (size_t i = 0; i < targets->count; i++)
        queue_retain(target_queue(&targets->items[i]));
}

void targets_release(struct targets *targets) {
    for (size_t i = 0; i < targets->count; i++)
        queue_release(target_queue(&targets->items[i]));
    targets->count = 0;
}

struct route route_of(const struct message *message) {
    return (struct route){
        .routing_key = message->routing_key,
        .headers = properties_headers(message->properties),
        .hidden_keys = message->hidden_keys,
        .properties = message->properties,
    };
}

static bool is_duplicate(struct queue *queue, struct arrival *arrival) {
    arrival->has_key =
        queue->settings.deduplicate && keys_of_message(arrival->message, &arrival->key);
    return arrival->has_key && keys_contain(queue, arrival->key);
}

bool queue_has_place(struct queue *queue, struct message *message) {
    return !queue_overflows(queue, (struct tally){1, message->body.size}) &&
           !is_duplicate(queue, &(struct arrival){.message = message});
}

/* A keyed message is stored so that its key never outlives it. */
static bool stays_durable(const struct queue *queue, const struct arrival *arrival) {
    return queue->stored && (arrival->durable || arrival->has_key || arrival->message->persistent ||
                             queue->settings.quorum || queue->broker->options.persist_all);
}

static void warn_of_transient(struct queue *queue) {
    queue->has_warned = true;
    log_warning("durable " QUEUE_FORMAT " got a transient message, which a restart will lose: "
                "publish with delivery_mode=2 (persistent), or run wqd with --persist all",
                QUEUE_ARGS(queue));
}

static void count_accepted(struct spread *spread, const struct arrival *arrival) {
    spread->accepted++;
    spread->durable += arrival->durable;
}

/* Dead letters wait for their commit in the queue. Nobody would send a refused one again, so that
 * wait is not held against them while a consumer has room. */
static bool refuses(struct queue *queue, const struct arrival *arrival) {
    return queue->settings.overflow != OVERFLOW_DROP_HEAD &&
           queue_overflows(queue, (struct tally){1, arrival->message->body.size}) &&
           !(arrival->message->has_died && consumers_next(queue) != NULL);
}

void queue_accept(struct queue *queue, struct arrival arrival, struct spread *spread) {
    if (is_duplicate(queue, &arrival)) {
        spread->duplicates++;
        queue->broker->stats.duplicates++;
        return;
    }
    arrival.durable = stays_durable(queue, &arrival);
    arrival.gated |= arrival.has_key;
    if (refuses(queue, &arrival)) {
        spread->refused++;
        if (queue->settings.overflow == OVERFLOW_REJECT_PUBLISH_DLX)
            spread->diverted += dead_letter(queue, &arrival, DEATH_MAXLEN);
        return;
    }
    if (queue->stored && !arrival.durable && !queue->has_warned)
        warn_of_transient(queue);
    queue->counters.published++;
    subqueue_append(queue_subqueue_for(queue, arrival.message, false), &arrival);
    count_accepted(spread, &arrival);
}

struct spread targets_accept(const struct targets *targets, const struct arrival *arrival) {
    struct spread spread = {0};
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        struct queue *queue = target_queue(target);
        if (queue_is_deleted(queue))
            continue;
        if (target->queue != NULL) {
            queue_accept(queue, *arrival, &spread);
            continue;
        }
        struct arrival delayed = {
            .message = arrival->message, .gated = true, .durable = arrival->durable};
        delayed.durable = stays_durable(queue, &delayed);
        delays_add(queue, &delayed, target->delay_ms);
        count_accepted(&spread, &delayed);
    }
    return spread;
}
