/* Passes bytes both ways between a client's stream and a server's. It reads from one only when the
 * other has taken what came before, so it holds at most one read for each. */
#pragma once

#include "server/peer/stream.h"

struct relay;

struct relay_options {
    struct event_base *base;
    struct stream client, server; /* borrowed */
    struct buffer request; /* if not empty, is taken over and sent in place of the client's */
    /* Called from the event loop, when the server has ended and the client has what it sent. */
    void (*end)(void *context);
    void *context;
};

struct relay *relay_new(const struct relay_options *options);
/* Accepts NULL. */
void relay_free(struct relay *relay);
