/* Queueing output, and holding back whoever makes more of it than the peer reads. */
#include <stdio.h>

#include "server/session/call.h"

enum {
    DELIVERY_BACKLOG_MAX = 1 << 20,
    REPLY_BACKLOG_MAX = 4 << 20,
    SPARE_CAPACITY_MAX = 4 << 20, /* of all the spare buffers together */
};

struct buffer *session_buffer(struct session *session) {
    struct sessions *sessions = session->sessions;
    if (session->output.bytes.data == NULL && sessions->spare_count > 0)
        session->output.bytes = sessions->spares[--sessions->spare_count];
    if (!session->changed)
        session_touch(session);
    return &session->output.bytes;
}

static void release_output(struct session *session) {
    struct sessions *sessions = session->sessions;
    struct buffer *buffer = &session->output.bytes;
    size_t capacity = buffer->capacity;
    for (size_t i = 0; i < sessions->spare_count; i++)
        capacity += sessions->spares[i].capacity;
    if (buffer->data != NULL && sessions->spare_count < SPARE_BUFFERS_MAX &&
        capacity <= SPARE_CAPACITY_MAX) {
        sessions->spares[sessions->spare_count++] =
            (struct buffer){.data = buffer->data, .capacity = buffer->capacity};
        *buffer = (struct buffer){0};
    }
    output_free(&session->output);
}

void session_send(struct session *session, uint16_t channel, const struct amqp_method *method) {
    put_method(session_buffer(session), channel, method);
}

void session_send_message(struct session *session, uint16_t channel,
                          const struct amqp_method *method, struct message *message,
                          struct amqp_bytes properties) {
    session->was_delivered_to |= method->id != AMQP_BASIC_RETURN;
    session_send(session, channel, method);
    output_put_content(&session->output, channel, message, properties, session->info.frame_max);
}

void session_send_when_synced(struct session *session, uint16_t channel,
                              const struct amqp_method *method, uint64_t ticket) {
    if (broker_is_synced(session->sessions->broker, ticket)) {
        session_send(session, channel, method);
        return;
    }
    put_method(&session->held_reply, channel, method);
    session->ticket = ticket;
    session->pause = PAUSED_FOR_SYNC;
    broker_wait(session->sessions->broker, &session->waiter);
}

void session_send_close(struct session *session, uint16_t channel, const struct amqp_error *error,
                        uint32_t failed_method) {
    char text[sizeof error->text + 32];
    size_t size =
        (size_t)snprintf(text, sizeof text, "%s - %s", amqp_code_name(error->code), error->text);
    if (size > UINT8_MAX) {
        size = UINT8_MAX - strlen("...");
        while (((uint8_t)text[size] & 0xc0) == 0x80) /* within a UTF-8 character */
            size--;
        memcpy(text + size, "...", sizeof "...");
    }
    session_send(session, channel,
                 METHOD(channel == 0 ? AMQP_CONNECTION_CLOSE : AMQP_CHANNEL_CLOSE,
                        .reply_code = (uint16_t)error->code, .reply_text = bytes_of(text),
                        .failed_method = failed_method));
}

enum outcome reply(struct call *call, const struct amqp_method *method) {
    if (!call->method.no_wait)
        session_send(call->session, call->number, method);
    return OUTCOME_DONE;
}

enum outcome reply_when_declared(struct call *call, const struct amqp_method *method) {
    uint64_t ticket;
    if (call->method.no_wait || !topology_needs_sync(broker_topology(call_broker(call)), &ticket))
        return reply(call, method);
    session_send_when_synced(call->session, call->number, method, ticket);
    return OUTCOME_DONE;
}

static bool peer_is_gone(const struct session *session) {
    return session->output_ended || session->input_ended;
}

bool session_takes_deliveries(struct session *session) {
    if (output_size(&session->output) <= DELIVERY_BACKLOG_MAX && !peer_is_gone(session))
        return true;
    session->deliveries_stopped = true;
    return false;
}

/* Deliveries do not count, or one large one would keep a client's acks and publishes out. */
bool session_takes_requests(const struct session *session) {
    return output_size(&session->output) <= session->delivery_backlog + REPLY_BACKLOG_MAX;
}

size_t session_output(const struct session *session, struct iovec *vectors, size_t count) {
    return session->output_ended ? 0 : output_gather(&session->output, vectors, count);
}

void session_sent(struct session *session, size_t size) {
    output_advance(&session->output, size);
    session->delivery_backlog -=
        size < session->delivery_backlog ? size : session->delivery_backlog;
    session->info.bytes_sent += size;
    session->sessions->totals.bytes_sent += size;
}

void session_end_output(struct session *session) {
    session->output_ended = true;
    release_output(session);
    session_set_writable(session, false);
    session_touch(session);
}

void session_review_output(struct session *session) {
    if (session->output_ended || output_size(&session->output) == 0)
        release_output(session);
    if (session->pause == PAUSED_FOR_OUTPUT && session_takes_requests(session))
        session_wake(session);
    if (session->deliveries_stopped && session_takes_deliveries(session)) {
        session->deliveries_stopped = false;
        session->sessions->broker_changed = true;
        session_set_writable(session, true);
    }
}
