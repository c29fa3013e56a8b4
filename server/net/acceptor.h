/* Accepts AMQP connections, and keeps some file descriptors back for the store. */
#pragma once

#include <event2/event.h>
#include <openssl/types.h>

#include "server/session/session.h"

struct acceptor;

/* Takes over the accepted socket, and `tls`, which is NULL for plain AMQP. */
typedef void acceptor_admit(void *context, int fd, SSL *tls, const struct session_origin *origin);

/* Borrows the listening socket. `tls` is NULL for plain AMQP, and otherwise points at whichever
 * context is current. */
struct acceptor *acceptor_new(struct event_base *base, int fd, SSL_CTX *const *tls,
                              acceptor_admit *admit, void *context);
/* While it is held, new clients wait in the kernel's queue. */
void acceptor_hold(struct acceptor *acceptor, bool is_held);
/* Accepts NULL. */
void acceptor_free(struct acceptor *acceptor);
