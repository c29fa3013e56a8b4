/* Direct reply-to. A channel that consumes DIRECT_REPLY_TO gets a hidden queue, whose name then
 * replaces DIRECT_REPLY_TO in the `reply_to` of what it publishes. */
#include "server/session/methods/call.h"

/* How a server asks whether its requester still listens. It creates nothing. */
enum outcome declare_reply_queue(struct call *call) {
    struct session *session = call->session;
    struct amqp_bytes name = call->method.queue;
    if (!bytes_are(name, DIRECT_REPLY_TO) && vhost_queue_named(session->vhost, name) == NULL)
        return REFUSE(call, AMQP_NOT_FOUND, "no queue '%.*s' in vhost '%.*s'", BYTES_ARGS(name),
                      BYTES_ARGS(session->info.vhost));
    return reply(call, METHOD(AMQP_QUEUE_DECLARE_OK, .queue = name, .consumer_count = 1));
}

bool consume_replies(struct call *call, const struct consumer_options *options) {
    struct session *session = call->session;
    struct session_channel *channel = call->channel;
    if (channel->reply_queue.size > 0)
        return amqp_fail(&call->error, AMQP_PRECONDITION_FAILED, "reply consumer already set");
    if (!options->no_ack)
        return amqp_fail(&call->error, AMQP_PRECONDITION_FAILED,
                         "reply consumer cannot acknowledge");
    struct queue *queue = vhost_declare_reply_queue(session->vhost, &session->owner);
    if (!channel_consume(call_channel(call), queue, options, &call->error)) {
        vhost_retire_queue(session->vhost, queue);
        return false;
    }
    channel->reply_tag = bytes_copy(options->tag);
    channel->reply_queue = bytes_copy(queue_identity(queue)->name);
    return true;
}
