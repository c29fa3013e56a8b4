/* Taking in a message from a client or an import. */
#include "server/broker/channel/internal.h"
#include "server/broker/queue/rewrite.h"
#include "server/broker/topology/vhost.h"

/* In a transaction too large for a batch, a body above this is staged, as it is for itself. */
enum { TRANSACTION_STAGE_MIN = 2 * BATCH_PAGE_WEIGHT };

/* The message as it will be kept. It is the caller's, in place of the one given. */
static struct message *accept(const struct channels *channels, struct message *message,
                              struct amqp_bytes hidden_keys) {
    message->enqueued_at = channels->clock->now;
    if (hidden_keys.data == NULL)
        return message;
    struct message *kept = rewrite_without_bcc(message, hidden_keys);
    message_release(message);
    return kept;
}

static bool is_admitted(struct channel *channel, const struct route *route) {
    struct channels *all = channel->all;
    struct pending_publish *pending = &channel->publish;
    struct message *message = pending->message;
    bool is_in_large_transaction = channel->transaction != NULL &&
                                   transaction_size(channel->transaction) > BATCH_LIMIT &&
                                   message->body.size > TRANSACTION_STAGE_MIN;
    if (!disk_admits(all->committer, 0) ||
        ((is_staged(message) || is_in_large_transaction) && !pending_stage(all, pending)))
        return false;
    if (!pending->is_routed) {
        vhost_route(channel->identity.vhost, message->exchange, route, &pending->targets);
        targets_retain(&pending->targets);
        pending->is_routed = true;
    }
    return disk_admits(all->committer, targets_weight(&pending->targets, message)) &&
           pending_has_warm_keys(pending, &pending->targets) &&
           (channel->transaction != NULL || !targets_are_catching_up(&pending->targets, message));
}

static void publish_now(struct channel *channel, struct message *message, bool mandatory) {
    const struct targets *targets = &channel->publish.targets;
    struct enqueue_result result = {.refused = 1};
    if (channel->confirms.selected && channel->all->nacks_left > 0)
        channel->all->nacks_left--;
    else
        result = publish_to(channel, targets, message, mandatory);
    if (channel->confirms.selected)
        confirms_note(channel, message, targets, &result);
    if (channel->events->published != NULL)
        channel->events->published(channel->context, &result);
    message_release(message);
}

enum outcome channel_publish(struct channel *channel, struct message *message, bool mandatory,
                             struct amqp_error *error) {
    struct channels *all = channel->all;
    struct route route = {.routing_key = message->routing_key, .properties = message->properties};
    if (!rewrite_inspect(message, &route.headers, &route.hidden_keys, error) ||
        (channel->transaction != NULL &&
         !transaction_has_room(channel, message_footprint(message), error))) {
        message_release(message);
        return OUTCOME_FAILED;
    }
    pending_begin(all, &channel->publish, message);
    if (!is_admitted(channel, &route))
        return OUTCOME_LATER;
    if (!targets_check_groups(&channel->publish.targets, message, error)) {
        pending_reset(all, &channel->publish);
        message_release(message);
        return OUTCOME_FAILED;
    }
    message = accept(all, message, route.hidden_keys);
    if (channel->transaction != NULL)
        transaction_add_publish(channel, message, mandatory);
    else
        publish_now(channel, message, mandatory);
    pending_reset(all, &channel->publish);
    queues_work(all->queues);
    return OUTCOME_DONE;
}

enum outcome channels_import(struct channels *channels, struct queue *queue,
                             struct message *message, struct enqueue_result *result,
                             struct amqp_error *error) {
    struct amqp_bytes headers;
    struct amqp_bytes hidden_keys;
    if (!rewrite_inspect(message, &headers, &hidden_keys, error) ||
        !queue_check_group(queue, message, error)) {
        message_release(message);
        return OUTCOME_FAILED;
    }
    pending_begin(channels, &channels->import, message);
    if (is_staged(message) ? !pending_stage(channels, &channels->import)
                           : !disk_admits(channels->committer, message_footprint(message)))
        return OUTCOME_LATER;
    if (!pending_has_warm_keys(
            &channels->import,
            &(struct targets){.items = &(struct target){.queue = queue}, .count = 1}))
        return OUTCOME_LATER;
    bool is_full = queue_is_full(queue, message->body.size);
    if (is_full && queue_is_catching_up(queue))
        return OUTCOME_LATER;
    message = accept(channels, message, hidden_keys);
    message->has_died = rewrite_last_queue(message).size > 0;
    bool fits = !is_full || amqp_fail(error, AMQP_PRECONDITION_FAILED, QUEUE_FORMAT " is full",
                                      QUEUE_ARGS(queue_identity(queue)));
    if (fits)
        queue_enqueue(queue, (struct arrival){.message = message, .after_commit = true}, result);
    message_release(message);
    pending_reset(channels, &channels->import);
    return fits ? OUTCOME_DONE : OUTCOME_FAILED;
}
