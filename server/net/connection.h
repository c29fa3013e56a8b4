/* Moves bytes between AMQP sockets and their sessions. */
#pragma once

#include <openssl/types.h>

#include "server/net/loop.h"

struct connections;

struct connections *connections_new(struct loop *loop);
/* Closes those that are left, sending nothing more. Accepts NULL. */
void connections_free(struct connections *connections);
bool connections_are_gone(const struct connections *connections);

/* Takes over the accepted socket, and `tls`, which is NULL for plain AMQP. */
void connections_add(struct connections *connections, int fd, SSL *tls,
                     const struct session_origin *origin);
/* For sessions_each_changed: sends the session's output and does what else it needs. */
void connection_serve(void *context);
