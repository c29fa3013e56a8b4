/* Passes bytes both ways between a client's socket and its substream to the leader. */
#pragma once

#include "server/peer/tunnel.h"

struct splice;

/* Borrows the stream and takes over the substream. `end` is called from the event loop, once the
 * leader has closed the substream and the client has what came through it. */
struct splice *splice_new(struct event_base *base, struct stream client,
                          struct substream *substream, void (*end)(void *context), void *context);
/* Accepts NULL. */
void splice_free(struct splice *splice);
