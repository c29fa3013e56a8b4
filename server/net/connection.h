/* Moves bytes between AMQP sockets and their sessions. */
#pragma once

#include <openssl/types.h>

#include "server/net/loop.h"
#include "server/peer/tunnel.h"

struct connections;

struct connections *connections_new(struct loop *loop);
/* Closes those that are left, sending nothing more. Accepts NULL. */
void connections_free(struct connections *connections);
bool connections_are_gone(const struct connections *connections);

/* For acceptor_new. */
void connections_add(void *connections, int fd, SSL *tls, const struct session_origin *origin);
/* Takes over the substream of a standby's client. */
void connections_add_forwarded(struct connections *connections, struct substream *substream,
                               const struct session_origin *origin,
                               const struct session_security *security);
/* If output was held and the loop may write again, returns true, and the next turn sends it. */
bool connections_release_output(struct connections *connections);
/* For sessions_each_changed: sends the session's output and does what else it needs. */
void connection_serve(void *context);
