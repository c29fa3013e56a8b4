/* Sessions on a real broker and store, with no sockets and with the clock and the disk in the
 * caller's hands. It checks with assert, as a fuzzer uses it too. */
#pragma once

#include "protocol/frame.h"
#include "protocol/method.h"
#include "server/session/session.h"
#include "storage/store.h"

#define METHOD(...) (&(const struct amqp_method){.id = __VA_ARGS__})

enum { FIXTURE_PEERS = 8 };

/* The client's end of a connection. */
struct peer {
    struct session_fixture *fixture;
    struct session *session; /* NULL once wqd has closed the socket */
    struct session_needs needs;
    struct buffer unread; /* sent, and waiting for wqd to want input */
    struct buffer received;
    size_t taken; /* of `received` */
    bool stalled; /* it takes no output */
    bool hung_up;
    uint64_t timer_at_us;
};

struct session_fixture {
    struct settings settings; /* the sessions' limits may be changed at any time */
    struct broker *broker;
    struct sessions *sessions;
    bool disk_stalled; /* no commit finishes */
    struct peer peers[FIXTURE_PEERS];

    /* The rest is session_fixture.c's. */
    char *directory;
    struct broker_options options;
    struct store_hooks hooks;
    struct store *store;
    struct auth *auth;
    uint64_t now_us;
};

struct session_fixture *session_fixture_new(void);
void session_fixture_free(struct session_fixture *fixture);
/* Takes turns until nothing is left to do. */
void session_fixture_settle(struct session_fixture *fixture);
void session_fixture_pass_time(struct session_fixture *fixture, uint64_t milliseconds);

/* Each of these settles the fixture. The first takes a slot with no session. */
void peer_connect(struct peer *peer, struct session_fixture *fixture);
/* Logs in as guest, opens channel 1, and takes the replies. */
void peer_log_in(struct peer *peer, uint16_t heartbeat_s);
void peer_write(struct peer *peer, struct amqp_bytes bytes);
void peer_send(struct peer *peer, uint16_t channel, const struct amqp_method *method);
void peer_send_frame(struct peer *peer, enum amqp_frame_type type, uint16_t channel,
                     struct amqp_bytes payload);
/* A persistent message to the default exchange, on channel 1. */
void peer_publish(struct peer *peer, const char *queue, struct amqp_bytes body);
void peer_hang_up(struct peer *peer);

/* Both lend their bytes until the fixture next settles. This one is false if nothing is left. */
bool peer_take_frame(struct peer *peer, struct amqp_frame *frame);
/* Skips other frames. Its id is 0 if no method is left. */
struct amqp_method peer_take_method(struct peer *peer);
