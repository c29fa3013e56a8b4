/* Sends and receives whole messages over a stream, each after its length. */
#pragma once

#include "server/peer/stream.h"

struct framer;

/* Neither may free the framer. The message is lent. */
struct framer_events {
    void (*receive)(void *context, struct amqp_bytes message);
    void (*end)(void *context);
    void *context;
};

/* Takes over the stream, which has TLS. */
struct framer *framer_new(struct event_base *base, struct stream stream,
                          struct framer_events events);
/* Accepts NULL. */
void framer_free(struct framer *framer);
/* Sends the two as one message, and copies what the socket does not take at once. The caller
 * limits how much may wait. */
void framer_send(struct framer *framer, struct amqp_bytes head, struct amqp_bytes bulk);
