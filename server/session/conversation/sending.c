/* Queueing output, and holding back whoever makes more of it than the peer reads. */
#include <stdio.h>

#include "server/session/conversation/state.h"

enum {
    DELIVERY_BACKLOG_MAX = 1 << 20,
    REPLY_BACKLOG_MAX = 4 << 20,
};

struct buffer *session_buffer(struct session *session) {
    if (session->output.bytes.data == NULL)
        output_acquire(&session->output, &session->sessions->output_pool);
    if (!session->changed)
        session_touch(session);
    return &session->output.bytes;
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
                              const struct amqp_method *method, uint64_t awaited_batch) {
    if (broker_is_synced(session->sessions->broker, awaited_batch)) {
        session_send(session, channel, method);
        return;
    }
    put_method(&session->held_reply, channel, method);
    session->awaited_batch = awaited_batch;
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
