/* basic.publish, and the header and body frames that follow it. */
#include "base/memory.h"
#include "protocol/properties.h"
#include "protocol/table.h"
#include "server/session/methods/call.h"
#include "server/session/methods/publish_checks.h"

/* A larger body is not allocated on the client's word, but as it arrives. */
enum { TRUSTED_BODY_MAX = 16 * 1024 };

enum outcome handle_publish(struct call *call) {
    if (call->method.immediate)
        return REFUSE(call, AMQP_NOT_IMPLEMENTED, "immediate=true");
    struct publish *publish = &call->channel->publish;
    publish->step = PUBLISH_HEADER;
    publish->mandatory = call->method.mandatory;
    name_set(&publish->exchange, call->method.exchange);
    name_set(&publish->routing_key, call->method.routing_key);
    return OUTCOME_DONE;
}

static enum outcome hand_over(struct call *call) {
    struct publish *publish = &call->channel->publish;
    publish->step = PUBLISH_COMPLETE;
    enum outcome outcome =
        channel_publish(call_channel(call), publish->message, publish->mandatory, &call->error);
    if (outcome != OUTCOME_LATER)
        finish_publish(call->channel);
    return outcome;
}

static enum outcome take_room(struct call *call, size_t size) {
    struct session *session = call->session;
    enum outcome outcome =
        budget_take(session->sessions->budget, &session->share, size, &call->error);
    if (outcome == OUTCOME_LATER)
        session->pause = PAUSED_FOR_ROOM;
    if (outcome == OUTCOME_DONE)
        call->channel->publish.counted += size;
    return outcome;
}

static bool decode_header(struct call *call, struct amqp_bytes payload,
                          struct amqp_content_header *header, struct amqp_properties *properties) {
    if (!content_header_decode(payload, header, &call->error))
        return false;
    bool decoded = properties_decode(header->properties, properties);
    if (header->class_id != AMQP_CLASS_BASIC)
        return amqp_fail(&call->error, AMQP_UNEXPECTED_FRAME,
                         "expected content header for class 60, got one for class %u instead",
                         header->class_id);
    if (!publish_check_sizes(call_settings(call), header->body_size, header->properties.size,
                             &call->error))
        return false;
    if (!decoded)
        return amqp_fail(&call->error, AMQP_FRAME_ERROR,
                         "a content header's properties do not match its flags");
    return properties->headers.size == 0 ||
           table_check(properties->headers, call_settings(call)->max_table_depth, &call->error);
}

static bool check_user_id(struct call *call, const struct amqp_properties *properties) {
    struct amqp_bytes name = call->session->info.user;
    if (publish_check_user_id(properties, name, &call->error))
        return true;
    const struct user *user = auth_user_named(call->session->sessions->auth, name);
    return user != NULL && (user->roles & ROLE_IMPERSONATOR) != 0;
}

static enum outcome take_header(struct call *call, struct amqp_bytes payload) {
    struct publish *publish = &call->channel->publish;
    struct amqp_bytes exchange = name_bytes(&publish->exchange);
    struct amqp_content_header header;
    struct amqp_properties properties;
    if (!decode_header(call, payload, &header, &properties) ||
        !call_may(call, ACCESS_WRITE, RESOURCE_EXCHANGE, exchange) ||
        !vhost_check_publish(call->session->vhost, exchange, &call->error) ||
        !access_check_topic_publish(&call->session->access, exchange,
                                    name_bytes(&publish->routing_key), properties.headers,
                                    &call->error) ||
        !check_user_id(call, &properties))
        return OUTCOME_FAILED;
    bool wants_direct_reply = bytes_are(properties.reply_to, DIRECT_REPLY_TO);
    if (wants_direct_reply && call->channel->reply_queue.size == 0)
        return REFUSE(call, AMQP_PRECONDITION_FAILED, "fast reply consumer does not exist");

    struct message_parts parts = {
        .exchange = exchange,
        .routing_key = name_bytes(&publish->routing_key),
        .properties = header.properties,
        .body = {.size = header.body_size <= TRUSTED_BODY_MAX ? header.body_size : 0},
    };
    enum outcome outcome = take_room(call, parts.properties.size + parts.body.size);
    if (outcome != OUTCOME_DONE)
        return outcome;
    if (wants_direct_reply) {
        struct buffer rewritten = {0};
        properties.reply_to = call->channel->reply_queue;
        properties_encode(&rewritten, &properties);
        parts.properties = buffer_bytes(&rewritten);
        publish->message = message_new(&parts);
        buffer_free(&rewritten);
    } else {
        publish->message = message_new(&parts);
    }
    publish->step = PUBLISH_BODY;
    publish->body_size = header.body_size;
    publish->received = 0;
    return header.body_size == 0 ? hand_over(call) : OUTCOME_DONE;
}

static void extend_large_body(struct publish *publish, struct amqp_bytes payload) {
    struct buffer *body = &publish->large_body;
    if (payload.size > body->capacity - body->size) {
        /* Never past the announced size, since the message keeps this allocation. */
        size_t doubled = 2 * (body->size + payload.size);
        body->capacity = doubled < publish->body_size ? doubled : publish->body_size;
        body->data = must_realloc(body->data, body->capacity);
    }
    put_bytes(body, payload);
    if (body->size < publish->body_size)
        return;
    struct message *head = publish->message;
    struct message_parts parts = message_parts_of(head);
    parts.body = buffer_bytes(body);
    publish->message = message_adopt(&parts);
    *body = (struct buffer){0};
    message_release(head);
}

static enum outcome take_body(struct call *call, struct amqp_bytes payload) {
    struct publish *publish = &call->channel->publish;
    if (payload.size > publish->body_size - publish->received)
        return REFUSE(call, AMQP_FRAME_ERROR, "the body is longer than the %zu bytes announced",
                      publish->body_size);
    if (publish->body_size <= TRUSTED_BODY_MAX) {
        memcpy(message_body_buffer(publish->message) + publish->received, payload.data,
               payload.size);
    } else {
        enum outcome outcome = take_room(call, payload.size);
        if (outcome != OUTCOME_DONE)
            return outcome;
        extend_large_body(publish, payload);
    }
    publish->received += payload.size;
    return publish->received == publish->body_size ? hand_over(call) : OUTCOME_DONE;
}

enum outcome continue_publish(struct call *call, const struct amqp_frame *frame) {
    switch (call->channel->publish.step) {
    case PUBLISH_HEADER:
        if (frame->type == AMQP_FRAME_HEADER)
            return take_header(call, frame->payload);
        return REFUSE(call, AMQP_UNEXPECTED_FRAME,
                      "expected content header for class 60, got non content header frame instead");
    case PUBLISH_BODY:
        if (frame->type == AMQP_FRAME_BODY)
            return take_body(call, frame->payload);
        return REFUSE(call, AMQP_UNEXPECTED_FRAME,
                      "expected content body, got non content body frame instead");
    default: /* Its last frame again, after a wait. */
        return hand_over(call);
    }
}
