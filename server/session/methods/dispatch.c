#include "base/memory.h"
#include "protocol/table.h"
#include "server/session/methods/call.h"

enum scope {
    ON_CONNECTION,
    ON_NEW_CHANNEL,
    ON_OPEN_CHANNEL,
    ON_ANY_CHANNEL, /* open, or closed by us and not yet by the client */
};

#define STATE(state) (1u << (state))
#define OPEN STATE(SESSION_OPEN)
#define ANY_STATE (~0u)

/* Searched from the top, so the methods of every message come first. */
static const struct action {
    uint32_t id;
    unsigned states;
    enum scope scope;
    handler *handle;
} actions[] = {
    {AMQP_BASIC_PUBLISH, OPEN, ON_OPEN_CHANNEL, handle_publish},
    {AMQP_BASIC_ACK, OPEN, ON_OPEN_CHANNEL, handle_settle},
    {AMQP_BASIC_NACK, OPEN, ON_OPEN_CHANNEL, handle_settle},
    {AMQP_BASIC_REJECT, OPEN, ON_OPEN_CHANNEL, handle_settle},
    {AMQP_BASIC_GET, OPEN, ON_OPEN_CHANNEL, handle_get},
    {AMQP_BASIC_QOS, OPEN, ON_OPEN_CHANNEL, handle_qos},
    {AMQP_BASIC_CONSUME, OPEN, ON_OPEN_CHANNEL, handle_consume},
    {AMQP_BASIC_CANCEL, OPEN, ON_OPEN_CHANNEL, handle_cancel},
    {AMQP_BASIC_RECOVER, OPEN, ON_OPEN_CHANNEL, handle_recover},
    {AMQP_BASIC_RECOVER_ASYNC, OPEN, ON_OPEN_CHANNEL, handle_recover},
    {AMQP_CONFIRM_SELECT, OPEN, ON_OPEN_CHANNEL, handle_confirm_select},
    {AMQP_TX_SELECT, OPEN, ON_OPEN_CHANNEL, handle_tx_select},
    {AMQP_TX_COMMIT, OPEN, ON_OPEN_CHANNEL, handle_tx_commit},
    {AMQP_TX_ROLLBACK, OPEN, ON_OPEN_CHANNEL, handle_tx_rollback},
    {AMQP_QUEUE_DECLARE, OPEN, ON_OPEN_CHANNEL, handle_queue_declare},
    {AMQP_QUEUE_BIND, OPEN, ON_OPEN_CHANNEL, handle_queue_binding},
    {AMQP_QUEUE_UNBIND, OPEN, ON_OPEN_CHANNEL, handle_queue_binding},
    {AMQP_QUEUE_PURGE, OPEN, ON_OPEN_CHANNEL, handle_queue_purge},
    {AMQP_QUEUE_DELETE, OPEN, ON_OPEN_CHANNEL, handle_queue_delete},
    {AMQP_EXCHANGE_DECLARE, OPEN, ON_OPEN_CHANNEL, handle_exchange_declare},
    {AMQP_EXCHANGE_BIND, OPEN, ON_OPEN_CHANNEL, handle_exchange_binding},
    {AMQP_EXCHANGE_UNBIND, OPEN, ON_OPEN_CHANNEL, handle_exchange_binding},
    {AMQP_EXCHANGE_DELETE, OPEN, ON_OPEN_CHANNEL, handle_exchange_delete},
    {AMQP_ACCESS_REQUEST, OPEN, ON_OPEN_CHANNEL, handle_access_request},
    {AMQP_CHANNEL_OPEN, OPEN, ON_NEW_CHANNEL, handle_channel_open},
    {AMQP_CHANNEL_FLOW, OPEN, ON_OPEN_CHANNEL, handle_channel_flow},
    {AMQP_CHANNEL_CLOSE, OPEN, ON_ANY_CHANNEL, handle_channel_close},
    {AMQP_CHANNEL_CLOSE_OK, OPEN, ON_ANY_CHANNEL, handle_channel_close_ok},
    {AMQP_CONNECTION_START_OK, STATE(AWAITING_START_OK), ON_CONNECTION, handle_start_ok},
    {AMQP_CONNECTION_TUNE_OK, STATE(AWAITING_TUNE_OK), ON_CONNECTION, handle_tune_ok},
    {AMQP_CONNECTION_OPEN, STATE(AWAITING_OPEN), ON_CONNECTION, handle_connection_open},
    {AMQP_CONNECTION_UPDATE_SECRET, OPEN, ON_CONNECTION, handle_update_secret},
    {AMQP_CONNECTION_CLOSE, ANY_STATE, ON_CONNECTION, handle_connection_close},
    {AMQP_CONNECTION_CLOSE_OK, STATE(SESSION_CLOSING), ON_CONNECTION, handle_connection_close_ok},
};

static const struct action *find_action(uint32_t id) {
    for (size_t i = 0; i < ARRAY_COUNT(actions); i++) {
        if (actions[i].id == id)
            return &actions[i];
    }
    return NULL;
}

static bool is_closing(const struct session_channel *channel) {
    return channel != NULL && channel->handle.channel == NULL;
}

static bool check_place(struct call *call, const struct action *action) {
    enum session_state state = call->session->state;
    bool in_state = action != NULL && (action->states & STATE(state)) != 0;
    if (in_state && call->number == 0 && action->scope == ON_CONNECTION)
        return true;
    if (state != SESSION_OPEN)
        return amqp_fail(&call->error, AMQP_COMMAND_INVALID,
                         "unexpected '%s' before the connection is open",
                         method_name(call->method.id));
    if (call->number == 0)
        return amqp_fail(&call->error, AMQP_CHANNEL_ERROR,
                         "unexpected method in connection state running");
    if (in_state && action->scope == ON_NEW_CHANNEL)
        return true;
    if (call->channel == NULL)
        return amqp_fail(&call->error, AMQP_CHANNEL_ERROR, "expected 'channel.open'");
    if (!in_state || action->scope == ON_CONNECTION)
        return amqp_fail(&call->error, AMQP_COMMAND_INVALID, "unimplemented method");
    return true;
}

static enum outcome dispatch_method(struct call *call, struct amqp_bytes payload) {
    if (!method_decode(payload, &call->method, &call->error))
        return OUTCOME_FAILED;
    const struct action *action = find_action(call->method.id);
    if (is_closing(call->channel) && (action == NULL || action->scope == ON_OPEN_CHANNEL))
        return OUTCOME_DONE;
    struct amqp_bytes table = call->method.arguments;
    if (!check_place(call, action) ||
        (table.size > 0 && !table_check(table, call_settings(call)->max_table_depth, &call->error)))
        return OUTCOME_FAILED;
    /* A client that waits for no reply could otherwise fill a batch without end. */
    if (call->method.no_wait && !broker_has_room(call_broker(call)))
        return OUTCOME_LATER;
    return action->handle(call);
}

static enum outcome dispatch_by_type(struct call *call, const struct amqp_frame *frame) {
    if (frame->type == AMQP_FRAME_HEARTBEAT) {
        if (call->number != 0)
            return REFUSE(call, AMQP_UNEXPECTED_FRAME, "heartbeat on channel %u", call->number);
        return OUTCOME_DONE;
    }
    if (call->channel != NULL && call->channel->publish.step != PUBLISH_NONE) {
        call->method.id = AMQP_BASIC_PUBLISH;
        return continue_publish(call, frame);
    }
    if (frame->type == AMQP_FRAME_METHOD)
        return dispatch_method(call, frame->payload);
    if (is_closing(call->channel))
        return OUTCOME_DONE;
    return REFUSE(call, AMQP_UNEXPECTED_FRAME,
                  "expected method frame, got non method frame instead");
}

enum outcome dispatch_frame(struct session *session, const struct amqp_frame *frame) {
    struct call call; /* Too large to clear for every frame. */
    call.session = session;
    call.channel = session_find_channel(session, frame->channel);
    call.number = frame->channel;
    call.method.id = 0;
    enum outcome outcome = dispatch_by_type(&call, frame);
    if (outcome != OUTCOME_FAILED)
        return outcome;
    /* Once we have sent connection.close, session_fail does nothing: such frames are ignored. */
    if (call.channel == NULL || amqp_code_closes_connection(call.error.code))
        session_fail(session, &call.error, call.method.id);
    else
        session_fail_channel(call.channel, &call.error, call.method.id);
    return OUTCOME_FAILED;
}
