/* Accepts AMQP connections, and keeps some file descriptors back for the store. */
#pragma once

#include "server/net/connection.h"

struct acceptor;

/* Borrows the listening socket. `tls` is NULL for plain AMQP, and otherwise points at whichever
 * context is current. */
struct acceptor *acceptor_new(struct loop *loop, struct connections *connections, int fd,
                              SSL_CTX *const *tls);
/* Accepts NULL. */
void acceptor_free(struct acceptor *acceptor);
