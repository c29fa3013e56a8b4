/* Taking in a message from a client or an import. Each step that may have to wait keeps its result
 * in an intake, so that the same call can be made again. */
#include <stdlib.h>

#include "server/broker/engine/engine.h"
#include "server/broker/engine/rewrite.h"
#include "server/broker/repair.h"

enum {
    STAGE_STEP = BATCH_LIMIT / 2,
    /* In a transaction too large for a batch, a body above this is staged, as it is for itself. */
    TRANSACTION_STAGE_MIN = 2 * BATCH_PAGE_WEIGHT,
    EFFORT_PER_COPY = 2,
};

void body_unstage(struct broker *broker, const struct message *message) {
    journal_add_command(broker, &(struct command){.kind = COMMAND_UNSTAGE, .id = message->body_id});
}

void intake_reset(struct broker *broker, struct intake *intake) {
    if (intake->staged > 0)
        body_unstage(broker, intake->message);
    if (intake->is_routed)
        targets_release(&intake->targets);
    keys_abandon_probe(intake);
    message_release(intake->message);
    intake->message = NULL;
    intake->staged = 0;
    intake->is_routed = false;
}

static void intake_begin(struct broker *broker, struct intake *intake, struct message *message) {
    if (intake->message == message)
        return;
    if (intake->message != NULL)
        intake_reset(broker, intake);
    intake->message = message_retain(message);
    message->id = message->body_id = broker_new_id(broker);
}

static bool stage(struct broker *broker, struct intake *intake) {
    struct message *message = intake->message;
    while (intake->staged < message->body.size) {
        size_t step = min_u64(message->body.size - intake->staged, STAGE_STEP);
        if (!disk_admits(broker, step))
            return false;
        journal_add_command(broker, &(struct command){.kind = COMMAND_STAGE,
                                                      .message = message,
                                                      .from = intake->staged,
                                                      .to = intake->staged + step});
        intake->staged += step;
    }
    return true;
}

uint64_t targets_weight(const struct targets *targets, const struct message *message) {
    size_t footprint = message_footprint(message);
    /* A body that is larger than a page is stored once for all. */
    size_t shared = footprint > BATCH_PAGE_WEIGHT ? message->body.size : 0;
    return targets->count * (footprint - shared) + (is_staged(message) ? 0 : shared);
}

/* The message as it will be kept. It is the caller's, in place of the one given. */
static struct message *accept(struct broker *broker, struct message *message,
                              struct amqp_bytes hidden_keys) {
    message->enqueued_at = broker->now;
    if (hidden_keys.data == NULL)
        return message;
    struct message *kept = rewrite_without_bcc(message, hidden_keys);
    message_release(message);
    return kept;
}

struct spread publish_to(struct channel *channel, const struct targets *targets,
                         struct message *message, bool mandatory) {
    struct broker *broker = channel->broker;
    struct spread spread = targets_accept(
        targets, &(struct arrival){.message = message, .gated = channel->transaction != NULL});
    /* So that a queue can always drop as fast as it is filled. */
    broker->effort += EFFORT_PER_COPY * spread.accepted;
    broker->stats.messages.published++;
    channel->counters.published++;
    broker->stats.messages.routed += spread.accepted;
    if (spread.accepted + spread.duplicates + spread.refused > 0)
        return spread;
    if (mandatory) {
        broker->stats.messages.returned++;
        channel->counters.returned++;
        channel->events->returned(channel->context, message);
    } else {
        broker->stats.messages.dropped_unroutable++;
        channel->counters.dropped_unroutable++;
    }
    return spread;
}

static bool is_admitted(struct channel *channel, const struct route *route) {
    struct broker *broker = channel->broker;
    struct intake *intake = &channel->intake;
    struct message *message = intake->message;
    bool is_in_large_transaction = channel->transaction != NULL &&
                                   transaction_size(channel->transaction) > BATCH_LIMIT &&
                                   message->body.size > TRANSACTION_STAGE_MIN;
    if (!disk_admits(broker, 0) ||
        ((is_staged(message) || is_in_large_transaction) && !stage(broker, intake)))
        return false;
    if (!intake->is_routed) {
        vhost_route(channel->identity.vhost, message->exchange, route, &intake->targets);
        targets_retain(&intake->targets);
        intake->is_routed = true;
    }
    return disk_admits(broker, targets_weight(&intake->targets, message)) &&
           keys_are_warm(intake, message);
}

static void publish_now(struct channel *channel, struct message *message, bool mandatory) {
    struct broker *broker = channel->broker;
    const struct targets *targets = &channel->intake.targets;
    struct spread spread = {.refused = 1};
    if (channel->confirms.selected && broker->nacks_left > 0)
        broker->nacks_left--;
    else
        spread = publish_to(channel, targets, message, mandatory);
    if (channel->confirms.selected)
        confirms_note(channel, message, targets, &spread);
    message_release(message);
}

enum outcome channel_publish(struct channel *channel, struct message *message, bool mandatory,
                             struct amqp_error *error) {
    struct broker *broker = channel->broker;
    struct route route = {.routing_key = message->routing_key, .properties = message->properties};
    if (!rewrite_inspect(message, &route.headers, &route.hidden_keys, error) ||
        (channel->transaction != NULL &&
         !transaction_has_room(channel, message_footprint(message), error))) {
        message_release(message);
        return OUTCOME_FAILED;
    }
    intake_begin(broker, &channel->intake, message);
    if (!is_admitted(channel, &route))
        return OUTCOME_LATER;
    message = accept(broker, message, route.hidden_keys);
    if (channel->transaction != NULL)
        transaction_add_publish(channel, message, mandatory);
    else
        publish_now(channel, message, mandatory);
    intake_reset(broker, &channel->intake);
    broker_work(broker);
    return OUTCOME_DONE;
}

enum outcome queue_import(struct queue *queue, struct message *message, struct amqp_error *error) {
    struct broker *broker = queue->broker;
    struct amqp_bytes headers;
    struct amqp_bytes hidden_keys;
    if (!rewrite_inspect(message, &headers, &hidden_keys, error)) {
        message_release(message);
        return OUTCOME_FAILED;
    }
    intake_begin(broker, &broker->import, message);
    if (is_staged(message) ? !stage(broker, &broker->import)
                           : !disk_admits(broker, message_footprint(message)))
        return OUTCOME_LATER;
    message = accept(broker, message, hidden_keys);
    message->has_died = rewrite_last_queue(message).size > 0;
    bool fits =
        !queue_overflows(queue, (struct tally){1, message->body.size}) ||
        amqp_fail(error, AMQP_PRECONDITION_FAILED, QUEUE_FORMAT " is full", QUEUE_ARGS(queue));
    if (fits)
        queue_accept(queue, (struct arrival){.message = message, .gated = true},
                     &(struct spread){0});
    message_release(message);
    intake_reset(broker, &broker->import);
    return fits ? OUTCOME_DONE : OUTCOME_FAILED;
}
