/* A node's ports while it runs no broker. */
#pragma once

#include "server/api/api.h"

struct standby;

/* `api` is as for a broker's own API, with no broker in its node. `tls` points at whichever context
 * is current. Logs a failure, and returns NULL. */
struct standby *standby_start(const struct api_options *api, SSL_CTX *const *tls);
/* Call it after each turn of the event loop. */
void standby_review(struct standby *standby);
/* Drops every client. */
void standby_stop(struct standby *standby);
