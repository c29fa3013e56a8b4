/* The link to one other node: a control and a data connection, which come and go together. The
 * node with the lower index dials, for as long as it takes. */
#pragma once

#include "server/peer/dialer.h"

struct link;

/* These are called from the event loop, and never from a call below but link_accept. */
struct link_events {
    void (*changed)(void *context, size_t peer, bool is_up);
    void (*receive)(void *context, size_t peer, struct amqp_bytes message);
    void *context;
};

struct link *link_new(const struct network *network, struct dialer *dialer, size_t peer,
                      struct link_events events);
/* Accepts NULL. */
void link_free(struct link *link);
/* Takes over a connection that the peer has made. */
void link_accept(struct link *link, struct stream stream, const struct greeting *greeting);
/* Does nothing while the link is down. */
void link_send(struct link *link, enum purpose connection, struct amqp_bytes head,
               struct amqp_bytes bulk);
/* Closes it soon, for a new one to be made. */
void link_reset(struct link *link);
