/* The consumer's methods of the basic class. publish.c has the publisher's. */
#include "server/session/methods/call.h"

enum outcome handle_qos(struct call *call) {
    const struct amqp_method *method = &call->method;
    if (method->prefetch_size != 0)
        return REFUSE(call, AMQP_NOT_IMPLEMENTED, "prefetch_size!=0 (%u)", method->prefetch_size);
    enum prefetch_scope scope = method->global                            ? PREFETCH_CHANNEL
                                : call->session->changes_running_prefetch ? PREFETCH_ALL_CONSUMERS
                                                                          : PREFETCH_NEW_CONSUMERS;
    channel_set_prefetch(call_channel(call), scope, method->prefetch_count);
    reply(call, METHOD(AMQP_BASIC_QOS_OK));
    channel_start_consumers(call_channel(call));
    return OUTCOME_DONE;
}

static bool consume_queue(struct call *call, const struct consumer_options *options) {
    struct queue *queue = find_queue_to_read(call);
    return queue != NULL && channel_consume(call_channel(call), queue, options, &call->error);
}

enum outcome handle_consume(struct call *call) {
    const struct amqp_method *method = &call->method;
    uint8_t space[NAME_SIZE_MAX];
    struct consumer_options options = {
        .tag = method->consumer_tag.size > 0 ? method->consumer_tag
                                             : name_generate("amq.ctag-", space),
        .arguments = method->arguments,
        .no_ack = method->no_ack,
        .exclusive = method->exclusive,
    };
    if (!(bytes_are(method->queue, DIRECT_REPLY_TO) ? consume_replies(call, &options)
                                                    : consume_queue(call, &options)))
        return OUTCOME_FAILED;
    reply(call, METHOD(AMQP_BASIC_CONSUME_OK, .consumer_tag = options.tag));
    channel_start_consumers(call_channel(call));
    return OUTCOME_DONE;
}

enum outcome handle_cancel(struct call *call) {
    struct amqp_bytes tag = call->method.consumer_tag;
    channel_cancel(call_channel(call), tag);
    forget_reply_consumer(call->channel, tag);
    return reply(call, METHOD(AMQP_BASIC_CANCEL_OK, .consumer_tag = tag));
}

enum outcome handle_get(struct call *call) {
    struct queue *queue = find_queue_to_read(call);
    if (queue == NULL)
        return OUTCOME_FAILED;
    struct delivery delivery;
    enum outcome outcome =
        channel_get(call_channel(call), queue, call->method.no_ack, &delivery, &call->error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    struct message *message = delivery.message;
    if (message == NULL)
        return reply(call, METHOD(AMQP_BASIC_GET_EMPTY));
    session_send_message(call->session, call->number,
                         METHOD(AMQP_BASIC_GET_OK, .delivery_tag = delivery.tag,
                                .redelivered = delivery.redelivered, .exchange = message->exchange,
                                .routing_key = message->routing_key,
                                .message_count = wire_count(delivery.messages_left)),
                         message, delivery.properties);
    message_release(message);
    return OUTCOME_DONE;
}

enum outcome settle(struct channel *channel, const struct amqp_method *method,
                    struct amqp_error *error) {
    enum disposition disposition = method->id == AMQP_BASIC_ACK    ? DISPOSITION_ACK
                                   : !method->requeue              ? DISPOSITION_DISCARD
                                   : method->id == AMQP_BASIC_NACK ? DISPOSITION_NACK_REQUEUE
                                                                   : DISPOSITION_REJECT_REQUEUE;
    return channel_settle(channel, method->delivery_tag, method->multiple, disposition, error);
}

enum outcome handle_settle(struct call *call) {
    return settle(call_channel(call), &call->method, &call->error);
}

enum outcome handle_recover(struct call *call) {
    if (!call->method.requeue)
        return REFUSE(call, AMQP_NOT_IMPLEMENTED, "requeue=false");
    /* The answer goes first, as clients drop the deliveries that they got before it. */
    if (call->method.id == AMQP_BASIC_RECOVER)
        reply(call, METHOD(AMQP_BASIC_RECOVER_OK));
    channel_recover(call_channel(call));
    return OUTCOME_DONE;
}
