/* The headers that the broker reads, adds and takes away. Each message that is returned is new, is
 * the caller's, and shares the body of the one given. */
#pragma once

#include "server/broker/queue/queue.h"

/* Sets the message's persistence, priority and expiration from its properties, and checks CC and
 * BCC. `hidden_keys` becomes the BCC array, and its `data` stays NULL if there is none. */
bool rewrite_inspect(struct message *message, struct amqp_bytes *headers,
                     struct amqp_bytes *hidden_keys, struct amqp_error *error);
struct message *rewrite_without_bcc(struct message *message, struct amqp_bytes hidden_keys);
/* With `x-delay` negated. */
struct message *rewrite_due(struct message *message);
/* With `x-replay-of`, which has the id of the one given. */
struct message *rewrite_replayed(struct message *original);
/* Appends the message's properties with `x-delivery-count` among them. */
void rewrite_delivery_count(struct buffer *out, const struct message *message, uint16_t returns);

struct death {
    struct amqp_bytes queue;
    enum death_reason reason;
    uint64_t at;
    struct amqp_bytes exchange, routing_key; /* where it goes now */
    bool keeps_hidden_keys;
};

struct message *rewrite_dead(struct message *message, const struct death *death);
/* Whether the dead letter has died in `queue`, and no consumer has rejected it then or since. */
bool rewrite_is_cycle(const struct message *letter, struct amqp_bytes queue);
/* The name of the queue that it last died in; empty if it has not. Points into the message. */
struct amqp_bytes rewrite_last_queue(const struct message *message);
/* With the exchange and routing key that it had when it last died. */
struct message *rewrite_revived(struct message *letter);
