/* One AMQP conversation, as bytes in and bytes out. It has no socket and reads no clock.
 *
 * In each turn the event loop hands over what it read, calls broker_turn and sessions_resume, and
 * then serves the sessions that sessions_each_changed names. */
#pragma once

#include <sys/uio.h>

#include "server/session/sessions.h"

struct session_origin {
    struct endpoint peer, local;
    bool loopback;
};

/* `context` is what sessions_each_changed passes back. */
struct session *session_new(struct sessions *sessions, const struct session_origin *origin,
                            void *context);
/* Requeues what it still holds. Within sessions_each_changed, free only the visited session. */
void session_free(struct session *session);

struct session_security {
    const char *protocol, *cipher;          /* static */
    struct amqp_bytes subject, common_name; /* of a verified client certificate; copied */
};

/* The TLS handshake is complete. Comes before any input. */
void session_secure(struct session *session, const struct session_security *security);

/* Takes all of `bytes`, and copies only what it cannot act on yet. */
void session_receive(struct session *session, struct amqp_bytes bytes);
/* The peer will send no more. What it has sent is still acted on. */
void session_end_input(struct session *session);
/* The peer can be sent no more. */
void session_end_output(struct session *session);
/* The time that session_needs asked for has passed. */
void session_time_out(struct session *session);
/* Has the next sessions_each_changed visit it. */
void session_touch(struct session *session);

/* Points at most `count` vectors at the unsent output, and returns how many it used. */
size_t session_output(const struct session *session, struct iovec *vectors, size_t count);
void session_sent(struct session *session, size_t size);

struct session_needs {
    bool input;        /* go on reading */
    bool end_output;   /* all is sent, and nothing will follow */
    bool close;        /* close the socket and free the session */
    uint64_t timer_ms; /* replaces the running timer, unless it is 0 */
};

/* Call it at the end of each visit, having sent what the socket takes. */
struct session_needs session_needs(struct session *session);

/* Continues the sessions whose wait is over. If it returns true, call broker_turn again. */
bool sessions_resume(struct sessions *sessions, uint64_t monotonic_us);
/* Returns whether there were any. */
bool sessions_each_changed(struct sessions *sessions, void (*visit)(void *context));
/* The monotonic time by which a turn is needed: 0 for at once, UINT64_MAX for never. */
uint64_t sessions_next_turn(const struct sessions *sessions);
