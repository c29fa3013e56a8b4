/* What the broker has to tell a channel's client. */
#include "base/memory.h"
#include "server/session/conversation/state.h"

static bool on_deliver(void *context, const struct delivery *delivery) {
    const struct channel_handle *handle = context;
    struct session *session = handle->session;
    struct message *message = delivery->message;
    session_send_message(session, handle->number,
                         METHOD(AMQP_BASIC_DELIVER, .consumer_tag = delivery->consumer_tag,
                                .delivery_tag = delivery->tag, .redelivered = delivery->redelivered,
                                .exchange = message->exchange, .routing_key = message->routing_key),
                         message, delivery->properties);
    session->delivery_backlog = output_size(&session->output);
    return session_takes_deliveries(session);
}

static void on_confirm(void *context, uint64_t tag, bool multiple, bool accepted) {
    const struct channel_handle *handle = context;
    session_send(handle->session, handle->number,
                 METHOD(accepted ? AMQP_BASIC_ACK : AMQP_BASIC_NACK, .delivery_tag = tag,
                        .multiple = multiple));
}

static void on_returned(void *context, struct message *message) {
    const struct channel_handle *handle = context;
    session_send_message(handle->session, handle->number,
                         METHOD(AMQP_BASIC_RETURN, .reply_code = AMQP_NO_ROUTE,
                                .reply_text = bytes_of(amqp_code_name(AMQP_NO_ROUTE)),
                                .exchange = message->exchange, .routing_key = message->routing_key),
                         message, message->properties);
}

static void on_cancelled(void *context, struct amqp_bytes consumer_tag) {
    struct session_channel *channel = context;
    if (channel->handle.session->hears_cancel)
        session_send(channel->handle.session, channel->handle.number,
                     METHOD(AMQP_BASIC_CANCEL, .consumer_tag = consumer_tag, .no_wait = true));
    forget_reply_consumer(channel, consumer_tag);
}

static void on_failed(void *context, const struct amqp_error *error) {
    struct session_channel *channel = context;
    if (channel->failure != NULL)
        return;
    channel->failure = must_malloc(sizeof *error);
    *channel->failure = *error;
    channel->handle.session->has_failed_channel = true;
    session_wake(channel->handle.session);
}

const struct channel_events session_channel_events = {
    .deliver = on_deliver,
    .confirm = on_confirm,
    .returned = on_returned,
    .cancelled = on_cancelled,
    .failed = on_failed,
};
