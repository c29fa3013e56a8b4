#include "server/broker/queue/enqueue.h"

#include "base/log.h"
#include "protocol/properties.h"
#include "server/broker/queue/activity.h"
#include "server/broker/queue/dedup_key.h"
#include "server/broker/queue/internal.h"
#include "server/broker/queue/key_cache.h"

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

bool queue_lacks_room(const struct queue *queue, struct tally more) {
    tally_add(&more, backlog_excess(queue->backlog));
    return queue_overflows(queue, more);
}

bool queue_is_full(const struct queue *queue, uint64_t size) {
    return queue_lacks_room(queue, (struct tally){1, size});
}

static bool rejects(const struct queue *queue, const struct message *message) {
    return queue->settings.overflow != OVERFLOW_DROP_HEAD &&
           queue_is_full(queue, message->body.size);
}

bool queue_is_catching_up(const struct queue *queue) {
    return queue->is_catching_up && queue->identity != NULL;
}

bool targets_are_catching_up(const struct targets *targets, const struct message *message) {
    for (size_t i = 0; i < targets->count; i++)
        if (queue_is_catching_up(targets->items[i].queue) &&
            rejects(targets->items[i].queue, message))
            return true;
    return false;
}

bool queue_plan(struct queue *queue, uint64_t size) {
    if (queue->identity == NULL || queue->settings.overflow == OVERFLOW_DROP_HEAD)
        return false;
    tally_add(&queue->planned, (struct tally){1, size});
    return queue_lacks_room(queue, queue->planned);
}

void queue_forget_plan(struct queue *queue) {
    queue->planned = (struct tally){0};
}

bool queue_is_duplicate(struct queue *queue, struct arrival *arrival) {
    arrival->has_key = queue->settings.deduplicate && dedup_key_of(arrival->message, &arrival->key);
    return arrival->has_key && backlog_has_key(queue->backlog, arrival->key);
}

/* A message is stored so that its key, or its place in a group, never outlives it. */
static bool stays_durable(const struct queue *queue, const struct arrival *arrival) {
    return queue->identity->stored &&
           (arrival->durable || arrival->has_key || arrival->message->persistent ||
            queue->settings.quorum || queue->settings.group_header.size > 0 ||
            queue->all->options->persist_all);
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
    result->not_stored += arrival->message->persistent && !arrival->durable;
}

static bool drops_at_once(const struct queue *queue, const struct message *message) {
    const struct queue_settings *settings = &queue->settings;
    bool never_fits = settings->max_length == 0 || message->body.size > settings->max_length_bytes;
    return (never_fits || settings->message_ttl_ms == 0 || message->expiration_ms == 0) &&
           !queue_has_demand(queue);
}

bool queue_turns_away(struct queue *queue, struct message *message) {
    return rejects(queue, message) && !queue_is_making_room(queue) &&
           !(queue->settings.overflow == OVERFLOW_REJECT_PUBLISH_DLX &&
             queue->settings.has_dead_letter_exchange) &&
           !queue_is_duplicate(queue, &(struct arrival){.message = message});
}

static void append_ready(struct queue *queue, struct arrival *arrival, bool retry) {
    uint16_t number =
        queue->order->subqueue_for(arrival->message, queue->settings.max_priority, retry);
    if (!group_id_is_none(arrival->terms.group)) {
        number += SUBQUEUE_GROUPED;
        arrival->durable = queue->identity->stored;
    }
    backlog_append(queue->backlog, number, arrival);
}

void queue_append_retry(struct queue *queue, const struct arrival *arrival) {
    struct arrival retry = *arrival;
    if (queue_suspects(queue, retry.returns))
        queue_note_suspect(queue);
    append_ready(queue, &retry, true);
}

/* As in RabbitMQ the deadline is fixed here, and no later policy moves it. */
static void append_new(struct queue *queue, struct arrival *arrival) {
    const struct message *message = arrival->message;
    arrival->terms.deadline = deadline_of(message->enqueued_at, queue->settings.message_ttl_ms);
    if (queue->settings.group_header.size > 0)
        arrival->terms.group = queue_group_of(queue, message);
    append_ready(queue, arrival, false);
}

void queue_append(struct queue *queue, const struct arrival *arrival) {
    struct arrival fresh = *arrival;
    fresh.terms = (struct copy_terms){0};
    append_new(queue, &fresh);
}

/* For a full queue. Returns false if the message is to wait for room instead.
 *
 * Dead letters and due messages come many to a commit, and fill the queue before any of them may be
 * delivered. That is not held against them while a consumer has room. */
static bool refuse(struct queue *queue, const struct arrival *arrival,
                   struct enqueue_result *result) {
    if ((arrival->must_keep || arrival->message->has_died) && queue_is_making_room(queue))
        return false;
    enum letter_fate fate = queue->settings.overflow == OVERFLOW_REJECT_PUBLISH_DLX
                                ? dead_letter(queue, arrival, DEATH_MAXLEN, NULL)
                                : LETTER_UNSENT;
    if (fate == LETTER_UNSENT && arrival->must_keep)
        return false;
    queue_count_drops(queue, DROP_REFUSED, fate == LETTER_UNSENT);
    result->refused++;
    result->diverted += fate == LETTER_TAKEN;
    return true;
}

/* Due messages and dead letters keep their order while those before them are being let in. */
static bool follows_waiting(const struct queue *queue, const struct arrival *arrival) {
    const struct message *message = arrival->message;
    return (arrival->must_keep || message->has_died) && backlog_waiting(queue->backlog) != NULL &&
           (arrival->must_keep || !queue_is_full(queue, message->body.size));
}

void queue_enqueue(struct queue *queue, struct arrival arrival, struct enqueue_result *result) {
    if (queue_is_duplicate(queue, &arrival)) {
        result->duplicates++;
        queue_count_drops(queue, DROP_DUPLICATE, 1);
        return;
    }
    arrival.durable = stays_durable(queue, &arrival);
    arrival.after_commit |= arrival.has_key;
    arrival.terms = (struct copy_terms){0};
    bool is_full = rejects(queue, arrival.message);
    if (is_full && refuse(queue, &arrival, result))
        return;
    if (queue->identity->stored && !arrival.durable && !queue->has_warned)
        warn_of_transient(queue);
    queue_note_activity(queue)->published++;
    result->short_lived += !is_full && drops_at_once(queue, arrival.message);
    if (is_full || follows_waiting(queue, &arrival)) {
        arrival.terms.group = queue_group_of(queue, arrival.message);
        backlog_append(queue->backlog, SUBQUEUE_WAITING, &arrival);
    } else {
        append_new(queue, &arrival);
    }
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
    struct arrival keyed;
    if (targets->cache_count > 0) {
        keyed = *arrival;
        arrival = &keyed;
        if (!key_caches_admit(targets, &keyed, &result))
            return result;
    }
    size_t deleted = 0;
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        if (target->queue->identity == NULL)
            deleted++;
        else if (target->delay_ms > 0)
            delay(target, arrival, &result);
        else
            queue_enqueue(target->queue, *arrival, &result);
    }
    /* With no queue left at all, it is unroutable. */
    if (deleted < targets->count)
        targets->items[0].queue->all->drops.dropped[DROP_QUEUE_DELETED] += deleted;
    if (targets->cache_count > 0)
        key_caches_remember(targets, arrival->message, &result);
    return result;
}
