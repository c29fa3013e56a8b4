/* Lets go of what a channel holds between frames. */
#include "server/session/conversation/state.h"

void finish_publish(struct session_channel *channel) {
    struct publish *publish = &channel->publish;
    struct session *session = channel->handle.session;
    budget_give_back(session->sessions->budget, &session->share, publish->counted);
    publish->counted = 0;
    publish->message = NULL;
    publish->step = PUBLISH_NONE;
}

void abandon_publish(struct session_channel *channel) {
    message_release(channel->publish.message);
    buffer_free(&channel->publish.large_body);
    finish_publish(channel);
}

void forget_reply_consumer(struct session_channel *channel, struct amqp_bytes consumer_tag) {
    if (!bytes_equal(consumer_tag, channel->reply_tag))
        return;
    bytes_free(channel->reply_tag);
    bytes_free(channel->reply_queue);
    channel->reply_tag = channel->reply_queue = (struct amqp_bytes){0};
}
