#include <inttypes.h>

#include "base/memory.h"
#include "protocol/table.h"
#include "server/broker/topology/parameters.h"
#include "server/session/methods/call.h"

static const char *const capabilities[] = {
    "publisher_confirms",           "exchange_exchange_bindings", "basic.nack",
    "consumer_cancel_notify",       "connection.blocked",         "consumer_priorities",
    "authentication_failure_close", "per_consumer_qos",           "direct_reply_to",
};

void greet(struct session *session) {
    struct buffer flags = {0}, properties = {0};
    for (size_t i = 0; i < ARRAY_COUNT(capabilities); i++)
        table_put_flag(&flags, capabilities[i], true);
    table_put_table(&properties, "capabilities", buffer_bytes(&flags));
    struct amqp_bytes cluster = topology_cluster_name(broker_topology(session->sessions->broker));
    table_put_text(&properties, "cluster_name", cluster.size > 0 ? cluster : bytes_of("wqd"));
    table_put_text(&properties, "platform", bytes_of("C"));
    table_put_text(&properties, "product", bytes_of("wqd"));
    table_put_text(&properties, "version", bytes_of(WQD_VERSION));
    session->state = AWAITING_START_OK;
    session_send(session, 0,
                 METHOD(AMQP_CONNECTION_START, .version_minor = 9,
                        .peer_properties = buffer_bytes(&properties),
                        .mechanism = bytes_of(login_mechanisms(session)),
                        .locale = bytes_of("en_US")));
    buffer_free(&flags);
    buffer_free(&properties);
}

/* A client that asks for no limit gets ours. */
static bool negotiate(struct call *call, const char *name, uint32_t *value, uint32_t least,
                      uint32_t most) {
    if (*value == 0)
        *value = most;
    if (*value >= least && *value <= most)
        return true;
    bool low = *value < least;
    return amqp_fail(&call->error, AMQP_NOT_ALLOWED, "negotiated %s = %u is %s allowed value (%u)",
                     name, *value, low ? "lower than the minimum" : "higher than the maximum",
                     low ? least : most);
}

enum outcome handle_tune_ok(struct call *call) {
    struct session *session = call->session;
    uint32_t frame_max = call->method.frame_max, channel_max = call->method.channel_max;
    if (!negotiate(call, "frame_max", &frame_max, AMQP_FRAME_MIN, call_settings(call)->frame_max) ||
        !negotiate(call, "channel_max", &channel_max, 1, call_settings(call)->max_channels))
        return OUTCOME_FAILED;
    session->info.frame_max = frame_max;
    session->info.channel_max = (uint16_t)channel_max;
    session->info.heartbeat_s = call->method.heartbeat;
    session->state = AWAITING_OPEN;
    return OUTCOME_DONE;
}

static bool check_connection_limits(struct call *call) {
    const struct session *session = call->session;
    const struct session_info *info = &session->info;
    uint64_t most = limit_named(vhost_spec(session->vhost)->limits, "max-connections");
    if (usage_count(&session->sessions->vhost_usage, info->vhost, USAGE_CONNECTIONS) >= most)
        return amqp_fail(
            &call->error, AMQP_NOT_ALLOWED,
            "access to vhost '%.*s' refused for user '%.*s': connection limit (%" PRIu64
            ") is reached",
            BYTES_ARGS(info->vhost), BYTES_ARGS(info->user), most);
    most = call_user_limit(call, "max-connections");
    return usage_count(&session->sessions->user_usage, info->user, USAGE_CONNECTIONS) < most ||
           amqp_fail(&call->error, AMQP_NOT_ALLOWED,
                     "connection refused for user '%.*s': user connection limit (%" PRIu64
                     ") is reached",
                     BYTES_ARGS(info->user), most);
}

enum outcome handle_connection_open(struct call *call) {
    struct session *session = call->session;
    if (session->sessions->totals.connections >= call_settings(call)->max_connections)
        return REFUSE(call, AMQP_NOT_ALLOWED, "connection refused: max-connections (%u) is reached",
                      call_settings(call)->max_connections);
    session->info.vhost = bytes_copy(call->method.vhost);
    session->access = (struct access){
        .auth = session->sessions->auth, .user = session->info.user, .vhost = session->info.vhost};
    session->vhost = access_enter(&session->access, &call->error);
    if (session->vhost == NULL || !check_connection_limits(call))
        return OUTCOME_FAILED;
    session->state = SESSION_OPEN;
    sessions_add_open(session->sessions, session);
    session_start_heartbeats(session);
    log_info("connection %s opened by user '%.*s' on vhost '%.*s'", session->info.name,
             BYTES_ARGS(session->info.user), BYTES_ARGS(session->info.vhost));
    return reply(call, METHOD(AMQP_CONNECTION_OPEN_OK));
}

static void note_clean_close(void *context, const struct channel_handle *handle) {
    (void)context;
    channel_note_clean_close(handle->channel);
}

enum outcome handle_connection_close(struct call *call) {
    struct session *session = call->session;
    session_each_channel(session, note_clean_close, NULL);
    if (!session_prepare_closing(session))
        return OUTCOME_LATER;
    if (session->state == SESSION_OPEN)
        log_info("connection %s closed", session->info.name);
    /* The client hangs up first, as each of its threads may send a close and await an answer. */
    if (session->state != SESSION_CLOSING)
        session_enter_closing(session, SESSION_CLOSING);
    session_send_when_synced(session, 0, METHOD(AMQP_CONNECTION_CLOSE_OK),
                             broker_sync(call_broker(call)));
    return OUTCOME_DONE;
}

enum outcome handle_connection_close_ok(struct call *call) {
    session_enter_closing(call->session, SESSION_ENDED);
    return OUTCOME_DONE;
}

/* Only tokens expire, and there are none: as in RabbitMQ, a password login has nothing to renew. */
enum outcome handle_update_secret(struct call *call) {
    return reply(call, METHOD(AMQP_CONNECTION_UPDATE_SECRET_OK));
}
