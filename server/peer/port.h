/* The port on which a node hears from the others. Until a caller has proved the secret it is told
 * nothing, and holds one of a fixed number of places for a short time. */
#pragma once

#include "server/peer/network.h"

struct peer_port;

/* Takes over the stream. The greeting is lent. */
typedef void peer_arrival(void *context, struct stream stream, const struct greeting *greeting);

/* Logs a failure, and returns NULL. */
struct peer_port *peer_port_open(const struct network *network, peer_arrival *arrive,
                                 void *context);
/* Accepts NULL. */
void peer_port_close(struct peer_port *port);

/* The address to listen on for a node's host, or NULL for every address: a name may not resolve
 * yet, and may come to mean another address. */
const char *peer_listening_address(const char *host);
