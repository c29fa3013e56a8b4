#include "server/broker/queue/enqueue.h"

#include "base/log.h"
#include "protocol/properties.h"
#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/internal.h"

struct route route_of(const struct message *message) {
    return (struct route){
        .routing_key = message->routing_key,
        .headers = properties_headers(message->properties),
        .hidden_keys = message->hidden_keys,
        .properties = message->properties,
    };
}

bool queue_overflows(const struct queue *queue, struct tally more) {
    tally_add(&more, backlog_ready(queue->backlog));
    return more.count > queue->settings.max_length || more.bytes > queue->settings.max_length_bytes;
}

bool queue_plan(struct queue *queue, uint64_t size) {
    if (queue->identity == NULL || queue->settings.overflow == OVERFLOW_DROP_HEAD)
        return false;
    tally_add(&queue->planned, (struct tally){1, size});
    return queue_overflows(queue, queue->planned);
}

void queue_forget_plan(struct queue *queue) {
    queue->planned = (struct tally){0};
}

static bool is_duplicate(struct queue *queue, struct arrival *arrival) {
    arrival->has_key = queue->settings.deduplicate && dedup_key_of(arrival->message, &arrival->key);
    return arrival->has_key && backlog_has_key(queue->backlog, arrival->key);
}

bool queue_has_place(struct queue *queue, struct message *message) {
    return !queue_overflows(queue, (struct tally){1, message->body.size}) &&
           !is_duplicate(queue, &(struct arrival){.message = message});
}

/* A keyed message is stored so that its key never outlives it. */
static bool stays_durable(const struct queue *queue, const struct arrival *arrival) {
    return queue->identity->stored &&
           (arrival->durable || arrival->has_key || arrival->message->persistent ||
            queue->settings.quorum || queue->all->options->persist_all);
}

static void warn_of_transient(struct queue *queue) {
    queue->has_warned = true;
    log_warning("durable " QUEUE_FORMAT " got a transient message, which a restart will lose: "
                "publish with delivery_mode=2 (persistent), or run wqd with --persist all",
                QUEUE_ARGS(queue->identity));
}

static void count_accepted(struct enqueue_result *result, const struct arrival *arrival) {
    result->accepted++;
    result->durable += arrival->durable;
}

/* Dead letters wait for their commit in the queue. Nobody would send a refused one again, so that
 * wait is not held against them while a consumer has room. */
static bool refuses(struct queue *queue, const struct arrival *arrival) {
    return queue->settings.overflow != OVERFLOW_DROP_HEAD &&
           queue_overflows(queue, (struct tally){1, arrival->message->body.size}) &&
           !(arrival->message->has_died && queue_has_demand(queue));
}

void queue_append_ready(struct queue *queue, const struct arrival *arrival, bool retry) {
    uint16_t number =
        queue->order->subqueue_for(arrival->message, queue->settings.max_priority, retry);
    backlog_append(queue->backlog, number, arrival);
}

void queue_append(struct queue *queue, const struct arrival *arrival) {
    queue_append_ready(queue, arrival, false);
}

void queue_enqueue(struct queue *queue, struct arrival arrival, struct enqueue_result *result) {
    if (is_duplicate(queue, &arrival)) {
        result->duplicates++;
        queue->all->duplicates++;
        return;
    }
    arrival.durable = stays_durable(queue, &arrival);
    arrival.after_commit |= arrival.has_key;
    if (refuses(queue, &arrival)) {
        result->refused++;
        if (queue->settings.overflow == OVERFLOW_REJECT_PUBLISH_DLX)
            result->diverted += dead_letter(queue, &arrival, DEATH_MAXLEN);
        return;
    }
    if (queue->identity->stored && !arrival.durable && !queue->has_warned)
        warn_of_transient(queue);
    queue->counters.published++;
    queue_append(queue, &arrival);
    count_accepted(result, &arrival);
}

static void delay(const struct target *target, const struct arrival *arrival,
                  struct enqueue_result *result) {
    struct arrival delayed = {
        .message = arrival->message, .after_commit = true, .durable = arrival->durable};
    delayed.durable = stays_durable(target->queue, &delayed);
    backlog_delay(target->queue->backlog, &delayed, target->delay_ms);
    count_accepted(result, &delayed);
}

struct enqueue_result targets_enqueue(const struct targets *targets,
                                      const struct arrival *arrival) {
    struct enqueue_result result = {0};
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        if (target->queue->identity == NULL)
            continue;
        if (target->delay_ms > 0)
            delay(target, arrival, &result);
        else
            queue_enqueue(target->queue, *arrival, &result);
    }
    return result;
}
