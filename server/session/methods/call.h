/* Acting on one frame. A new method is a row in dispatch.c and a handler in its class's file. */
#pragma once

#include "server/broker/topology/limits.h"
#include "server/session/conversation/state.h"

struct call {
    struct session *session;
    struct session_channel *channel; /* NULL if the frame's channel is not open */
    uint16_t number;                 /* of the channel */
    struct amqp_method method;       /* for content, only its id is set */
    struct amqp_error error;
};

/* After OUTCOME_LATER the same frame comes again. A failure closes channel or connection. */
enum outcome dispatch_frame(struct session *session, const struct amqp_frame *frame);

#define REFUSE(call, ...) (amqp_fail(&(call)->error, __VA_ARGS__), OUTCOME_FAILED)

/* Both send nothing if the call said no-wait. */
enum outcome reply(struct call *call, const struct amqp_method *method);
/* For declare, bind and delete: waits until the change is on disk, if it is stored at all. */
enum outcome reply_when_declared(struct call *call, const struct amqp_method *method);

/* UINT64_MAX if the connection's user has no such limit. */
static inline uint64_t call_user_limit(const struct call *call, const char *name) {
    const struct user *user =
        auth_user_named(call->session->sessions->auth, call->session->info.user);
    return user != NULL ? limit_named(user->limits, name) : UINT64_MAX;
}

static inline struct broker *call_broker(const struct call *call) {
    return call->session->sessions->broker;
}

static inline const struct settings *call_settings(const struct call *call) {
    return call->session->sessions->settings;
}

/* The broker's half of the call's channel. */
static inline struct channel *call_channel(const struct call *call) {
    return call->channel->handle.channel;
}

static inline bool call_may(struct call *call, enum access_kind kind, enum resource_kind resource,
                            struct amqp_bytes name) {
    return access_check(&call->session->access, kind, resource, name, &call->error);
}

/* Counts are 32 bits on the wire. */
static inline uint32_t wire_count(uint64_t count) {
    return count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
}

typedef enum outcome handler(struct call *call);

/* class_connection.c, and login.c for start-ok */
void greet(struct session *session);
handler handle_start_ok, handle_tune_ok, handle_connection_open, handle_connection_close,
    handle_connection_close_ok, handle_update_secret;
/* The ways that this peer may log in, separated by spaces. */
const char *login_mechanisms(const struct session *session);

/* class_channel.c */
handler handle_channel_open, handle_channel_flow, handle_channel_close, handle_channel_close_ok,
    handle_access_request;

/* class_exchange.c */
handler handle_exchange_declare, handle_exchange_delete, handle_exchange_binding;
/* Binds or unbinds a queue or an exchange, as the call's method says. */
enum outcome change_binding(struct call *call, uint32_t reply_id);

/* class_queue.c */
handler handle_queue_declare, handle_queue_binding, handle_queue_purge, handle_queue_delete;
/* The queue that the method names, if the user may read it. NULL on failure. */
struct queue *find_queue_to_read(struct call *call);

/* class_basic.c */
handler handle_qos, handle_consume, handle_cancel, handle_get, handle_settle, handle_recover;
/* Acts on an ack, a nack or a reject. */
enum outcome settle(struct channel *channel, const struct amqp_method *method,
                    struct amqp_error *error);

/* class_tx.c */
handler handle_confirm_select, handle_tx_select, handle_tx_commit, handle_tx_rollback;

/* publish.c */
handler handle_publish;
/* Takes any frame that follows a basic.publish on its channel. */
enum outcome continue_publish(struct call *call, const struct amqp_frame *frame);

/* reply_to.c: direct reply-to */
enum outcome declare_reply_queue(struct call *call);
bool consume_replies(struct call *call, const struct consumer_options *options);
