#include <inttypes.h>

#include "server/session/methods/call.h"

enum outcome handle_channel_open(struct call *call) {
    struct session *session = call->session;
    if (call->channel != NULL) {
        if (!call->channel->may_reopen)
            return REFUSE(call, AMQP_CHANNEL_ERROR, "second 'channel.open' seen");
        session_remove_channel(call->channel);
        call->channel = NULL;
    }
    if (session->info.channel_count >= session->info.channel_max)
        return REFUSE(call, AMQP_NOT_ALLOWED,
                      "number of channels opened (%zu) has reached the negotiated channel_max (%u)",
                      session->info.channel_count, session->info.channel_max);
    uint64_t most = call_user_limit(call, "max-channels");
    if (usage_count(&session->sessions->user_usage, session->info.user, USAGE_CHANNELS) >= most)
        return REFUSE(call, AMQP_NOT_ALLOWED,
                      "number of channels opened for user '%.*s' has reached the maximum allowed "
                      "user limit of (%" PRIu64 ")",
                      BYTES_ARGS(session->info.user), most);
    session_add_channel(session, call->number);
    return reply(call, METHOD(AMQP_CHANNEL_OPEN_OK));
}

enum outcome handle_channel_flow(struct call *call) {
    if (!call->method.active)
        return REFUSE(call, AMQP_NOT_IMPLEMENTED, "active=false");
    return reply(call, METHOD(AMQP_CHANNEL_FLOW_OK, .active = true));
}

enum outcome handle_channel_close(struct call *call) {
    if (call_channel(call) != NULL) {
        channel_note_clean_close(call_channel(call));
        if (!channel_begin_close(call_channel(call)))
            return OUTCOME_LATER;
        session_remove_channel(call->channel);
    } else {
        /* It has crossed our own close, and the answer to that may still come. */
        call->channel->may_reopen = true;
    }
    session_send_when_synced(call->session, call->number, METHOD(AMQP_CHANNEL_CLOSE_OK),
                             broker_sync(call_broker(call)));
    return OUTCOME_DONE;
}

enum outcome handle_channel_close_ok(struct call *call) {
    if (call_channel(call) != NULL)
        return REFUSE(call, AMQP_COMMAND_INVALID, "unimplemented method");
    session_remove_channel(call->channel);
    return OUTCOME_DONE;
}

/* Tickets mean nothing since 0-9-1, but old clients still ask for one. */
enum outcome handle_access_request(struct call *call) {
    return reply(call, METHOD(AMQP_ACCESS_REQUEST_OK, .ticket = 1));
}
