/* All AMQP connections, as an operator sees them. Everything in this folder belongs to the event
 * thread. session.h is the side that faces the sockets. */
#pragma once

#include <netinet/in.h>

#include "server/auth/auth.h"
#include "server/broker/channel/channel.h"

struct session;
struct sessions;

/* All three outlive it. */
struct sessions *sessions_new(const struct settings *settings, struct broker *broker,
                              struct auth *auth);
/* With a clock, a session whose input takes long to act on leaves the rest to the next turn. */
void sessions_set_clock(struct sessions *sessions, uint64_t (*monotonic_us)(void));
/* Free every session first. Accepts NULL. */
void sessions_free(struct sessions *sessions);

struct session_totals {
    uint64_t connections, channels, blocked;      /* now */
    uint64_t connections_opened, channels_opened; /* since the start, as are the rest */
    uint64_t bytes_received, bytes_sent;
};

const struct session_totals *sessions_totals(const struct sessions *sessions);

struct endpoint {
    char host[INET6_ADDRSTRLEN];
    uint16_t port;
};

struct session_info {
    uint64_t id;      /* unique in this process, among channels too */
    const char *name; /* "127.0.0.1:50000 -> 127.0.0.1:5672" */
    struct endpoint peer, local;
    bool loopback;
    const char *tls_protocol, *tls_cipher; /* NULL without TLS */
    struct amqp_bytes certificate_subject; /* of a verified client certificate, or empty */
    const char *mechanism;
    struct amqp_bytes user, vhost;
    struct amqp_bytes client_properties; /* a table */
    bool blocked;                        /* an alarm holds its publish back */
    uint64_t connected_at;               /* milliseconds since 1970 */
    uint32_t frame_max;
    uint16_t channel_max, heartbeat_s;
    size_t channel_count; /* closing ones included */
    uint64_t bytes_received, bytes_sent;
};

/* A session that these return stays valid until the event loop's next turn, even if it is closed
 * meanwhile, so a walk may close sessions. They see open connections only, oldest first. */
struct session *sessions_first(struct sessions *sessions);
struct session *session_next(struct session *session);
struct session *sessions_find(struct sessions *sessions, struct amqp_bytes name);
const struct session_info *session_info(const struct session *session);
/* For a walk that takes several turns. End it early with name_cursor_close. */
struct name_cursor;
void sessions_open_cursor(struct sessions *sessions, struct name_cursor *cursor);

/* What the broker has as a channel's context. */
struct channel_handle {
    uint64_t id;
    struct session *session;
    struct channel *channel; /* NULL once it is closing */
    uint16_t number;
};

typedef void channel_visitor(void *context, const struct channel_handle *channel);

/* The open channels, by number. */
void session_each_channel(struct session *session, channel_visitor *visit, void *context);
/* NULL if that connection has no such open channel. */
const struct channel_handle *sessions_find_channel(struct sessions *sessions,
                                                   struct amqp_bytes connection, uint16_t number);

/* Sends connection.close with 320 and the reason. On return its channels are closed, what it held
 * is requeued and its exclusive queues are gone. */
void session_close(struct session *session, const char *reason);
/* The same, but the socket just closes, as if the network had failed. */
void session_drop(struct session *session);

/* These close or drop those that are still logging in too, and return how many were open. */
size_t sessions_close_all(struct sessions *sessions, const char *reason);
size_t sessions_close_of_user(struct sessions *sessions, struct amqp_bytes user,
                              const char *reason);
size_t sessions_close_in_vhost(struct sessions *sessions, struct amqp_bytes vhost,
                               const char *reason);
size_t sessions_drop_all(struct sessions *sessions);
