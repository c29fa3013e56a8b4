/* A standby's AMQP ports. It ends a client's TLS itself, and passes the rest to the leader. */
#pragma once

#include "server/run/listeners.h"
#include "server/standby/forwards.h"

struct standby_clients;

/* All of it is borrowed. `tls` points at whichever context is current. */
struct standby_clients *standby_clients_new(struct event_base *base, struct forwards *forwards,
                                            const struct settings *settings,
                                            const struct listener *listeners, SSL_CTX *const *tls);
void standby_clients_free(struct standby_clients *clients);
/* Call it after each turn of the event loop. */
void standby_clients_review(struct standby_clients *clients);
