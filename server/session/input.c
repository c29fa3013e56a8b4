/* Cutting the input into frames, and keeping it while the session waits. */
#include "server/session/input.h"

#include "server/session/methods/call.h"

enum {
    LOGIN_FRAME_MAX = 8 * 1024,
    /* Reading on through a short pause saves two system calls, and shows a hang-up. */
    PAUSED_INPUT_MAX = 64 * 1024,
    BLOCKED_INPUT_MAX = 1 << 20,
    TURN_SHARE_US = 4000,
    FRAMES_UNTIMED = 12, /* between two looks at the clock */
};

/* As in RabbitMQ, a client may forget that `frame_max` includes the frame's own eight bytes. */
static size_t payload_max(const struct session *session) {
    return session->info.frame_max > 0 ? session->info.frame_max : LOGIN_FRAME_MAX;
}

static void take_protocol_header(struct session *session, struct amqp_bytes header) {
    /* The second is 0-9, which older clients announce while they speak 0-9-1. */
    if (bytes_equal(header, AMQP_PROTOCOL_HEADER) || memcmp(header.data, "AMQP\1\1\0\11", 8) == 0) {
        greet(session);
        return;
    }
    bool tls = header.data[0] == 0x16 && header.data[1] == 3;
    log_warning("closing connection %s: it does not speak AMQP 0-9-1%s", session->info.name,
                tls ? "; for TLS, connect to tls-port" : "");
    session_enter_closing(session, SESSION_ENDED);
    put_bytes(session_buffer(session), AMQP_PROTOCOL_HEADER);
}

static void set_blocked(struct session *session, unsigned alarms) {
    bool blocked = alarms != 0;
    if (blocked == session->info.blocked)
        return;
    session->info.blocked = blocked;
    session->sessions->totals.blocked += blocked ? 1 : UINT64_MAX;
    const char *reason = (alarms & ALARM_DISK) != 0     ? "low on disk"
                         : (alarms & ALARM_MEMORY) != 0 ? "low on memory"
                                                        : "blocked by a test control";
    if (session->hears_blocked && !session->input_ended)
        session_send(session, 0,
                     METHOD(blocked ? AMQP_CONNECTION_BLOCKED : AMQP_CONNECTION_UNBLOCKED,
                            .reply_text = bytes_of(reason)));
}

static uint32_t method_id_of(const struct amqp_frame *frame) {
    struct cursor cursor = cursor_over(frame->payload);
    return frame->type == AMQP_FRAME_METHOD ? take_u32(&cursor) : 0;
}

static void wait_to_retry(struct session *session, const struct amqp_frame *frame) {
    struct broker *broker = session->sessions->broker;
    if (session->pause == NOT_PAUSED)
        session->pause = PAUSED_FOR_BROKER;
    broker_wait(broker, &session->waiter);
    if (frame->type != AMQP_FRAME_METHOD || method_id_of(frame) == AMQP_TX_COMMIT)
        set_blocked(session, broker_alarms(broker));
}

/* Acts on what `input` begins with. Returns its size, or 0 if it has to stay. */
static size_t take_one(struct session *session, struct amqp_bytes input) {
    if (session->state == SESSION_ENDED)
        return input.size;
    if (session->state == AWAITING_HEADER) {
        session->input_wanted = AMQP_PROTOCOL_HEADER.size;
        if (input.size < session->input_wanted)
            return 0;
        take_protocol_header(session, (struct amqp_bytes){input.data, session->input_wanted});
        return session->input_wanted;
    }
    if (!session_takes_requests(session)) {
        session->pause = PAUSED_FOR_OUTPUT;
        return 0;
    }
    struct amqp_frame frame;
    struct amqp_error error;
    enum frame_status status = frame_decode(input, payload_max(session), &frame, &error);
    if (status == FRAME_INCOMPLETE) {
        session->input_wanted = frame.size;
        return 0;
    }
    if (status == FRAME_INVALID) {
        /* Where the next frame begins is unknown, so the answer to our close cannot be found. */
        session_fail(session, &error, 0);
        session_enter_closing(session, SESSION_ENDED);
        return input.size;
    }
    if (dispatch_frame(session, &frame) != OUTCOME_LATER)
        return frame.size;
    wait_to_retry(session, &frame);
    return 0;
}

static bool has_had_share(const struct session *session, uint64_t *began_us) {
    if (session->sessions->clock_us == NULL)
        return false;
    uint64_t now_us = session->sessions->clock_us();
    *began_us = min_u64(*began_us, now_us);
    return now_us - *began_us >= TURN_SHARE_US;
}

static void take_all(struct session *session, struct cursor *input) {
    uint64_t began_us = UINT64_MAX;
    for (unsigned count = 1; input->left > 0 && session->pause == NOT_PAUSED; count++) {
        if (count % FRAMES_UNTIMED == 0 && has_had_share(session, &began_us)) {
            session->pause = PAUSED_FOR_TURN;
            session_wake(session);
            return;
        }
        size_t size = take_one(session, (struct amqp_bytes){input->next, input->left});
        if (size == 0)
            return;
        take_bytes(input, size);
    }
}

static void take_kept(struct session *session) {
    struct cursor rest = cursor_over(buffer_bytes(&session->input));
    take_all(session, &rest);
    if (rest.left == session->input.size)
        return;
    session->input_passed = 0;
    session->input.size = rest.left;
    if (rest.left > 0)
        memmove(session->input.data, rest.next, rest.left);
    else
        buffer_free(&session->input);
}

enum overtaking { FRAME_STAYS, FRAME_OVERTOOK, FRAME_BARS };

static enum overtaking try_to_overtake(struct session *session, const struct amqp_frame *frame) {
    uint32_t id = method_id_of(frame);
    if (frame->type == AMQP_FRAME_HEARTBEAT && frame->channel == 0)
        return FRAME_OVERTOOK;
    if (frame->type != AMQP_FRAME_METHOD || id == AMQP_BASIC_PUBLISH)
        return FRAME_STAYS;
    struct session_channel *channel = session_find_channel(session, frame->channel);
    struct amqp_method method;
    struct amqp_error error;
    bool overtook = (id == AMQP_BASIC_ACK || id == AMQP_BASIC_NACK || id == AMQP_BASIC_REJECT) &&
                    channel != NULL && channel->handle.channel != NULL &&
                    method_decode(frame->payload, &method, &error) &&
                    settle(channel->handle.channel, &method, &error) == OUTCOME_DONE;
    return overtook ? FRAME_OVERTOOK : FRAME_BARS;
}

/* A connection that both publishes and consumes may be the one whose acks would end the alarm. So
 * they pass the publishes that wait before them, but nothing else. */
static void let_acks_through(struct session *session) {
    struct buffer *input = &session->input;
    size_t from = session->input_passed, to = from;
    struct amqp_frame frame;
    struct amqp_error error;
    enum overtaking overtaking = FRAME_STAYS;
    while (frame_decode((struct amqp_bytes){input->data + from, input->size - from},
                        payload_max(session), &frame, &error) == FRAME_COMPLETE &&
           (overtaking = try_to_overtake(session, &frame)) != FRAME_BARS) {
        if (overtaking == FRAME_STAYS) {
            memmove(input->data + to, input->data + from, frame.size);
            to += frame.size;
        }
        from += frame.size;
    }
    memmove(input->data + to, input->data + from, input->size - from);
    input->size -= from - to;
    session->input_passed = to;

    /* A dead worker's deliveries need not wait for its last publishes. */
    if (session->input_ended && overtaking != FRAME_BARS)
        session_stop_consuming(session);
}

static void after_input(struct session *session) {
    session_touch(session);
    if (session->info.blocked && session->input.size > 0)
        let_acks_through(session);
    if (!session->input_ended || session->pause != NOT_PAUSED || session->state == SESSION_ENDED)
        return;
    if (!session_prepare_closing(session)) {
        session->pause = PAUSED_FOR_BROKER;
        broker_wait(session->sessions->broker, &session->waiter);
        return;
    }
    if (session->state == SESSION_OPEN)
        log_info("connection %s ended without a close", session->info.name);
    session_enter_closing(session, SESSION_ENDED);
}

void session_receive(struct session *session, struct amqp_bytes bytes) {
    session->info.bytes_received += bytes.size;
    session->sessions->totals.bytes_received += bytes.size;
    struct cursor rest = cursor_over(bytes);
    while (session->input.size > 0 && rest.left > 0 && session->pause == NOT_PAUSED) {
        put_bytes(&session->input, take_up_to(&rest, session->input_wanted - session->input.size));
        take_kept(session);
    }
    take_all(session, &rest);
    put_bytes(&session->input, take_bytes(&rest, rest.left));
    after_input(session);
}

void session_end_input(struct session *session) {
    session->input_ended = true;
    session_set_writable(session, false);
    after_input(session);
}

bool session_wants_input(const struct session *session) {
    bool seeks_acks = session->info.blocked && session->was_delivered_to;
    size_t most = seeks_acks ? BLOCKED_INPUT_MAX : PAUSED_INPUT_MAX;
    return !session->input_ended && (session->pause == NOT_PAUSED || session->input.size < most);
}

void session_resume(struct session *session) {
    struct broker *broker = session->sessions->broker;
    if (session->state == AWAITING_LOGIN)
        return;
    if (session->held_reply.size > 0) {
        if (!broker_is_synced(broker, session->awaited_batch)) {
            broker_wait(broker, &session->waiter);
            return;
        }
        put_bytes(session_buffer(session), buffer_bytes(&session->held_reply));
        buffer_free(&session->held_reply);
    }
    session_close_failed_channels(session);
    if (broker_alarms(broker) == 0)
        set_blocked(session, 0);
    session->pause = NOT_PAUSED;
    take_kept(session);
    if (session->pause != PAUSED_FOR_ROOM)
        budget_stop_waiting(session->sessions->budget, &session->share);
    if (session->pause != PAUSED_FOR_ROOM && session->pause != PAUSED_FOR_BROKER)
        set_blocked(session, 0);
    after_input(session);
}
