/* What the message engine asks of the vhosts, exchanges and bindings. */
#pragma once

#include "server/broker/queue.h"

struct topology;

/* Where a message goes: a queue, or the delay line of an exchange on its way. */
struct target {
    struct queue *queue;
    struct delay_line *line;
    uint64_t delay_ms; /* positive, with `line` */
};

/* No target occurs twice. The caller zeroes it once, reuses it and frees `items`. */
struct targets {
    struct target *items;
    size_t count, capacity;
};

struct route {
    struct amqp_bytes routing_key;
    struct amqp_bytes headers;     /* for headers exchanges, CC, x-delay and hashing */
    struct amqp_bytes hidden_keys; /* the BCC array */
    struct amqp_bytes properties;  /* for an exchange that hashes a property */
    bool ignore_cc;                /* route by `routing_key` alone */
};

/* Each empties `targets` and fills it, following exchange-to-exchange bindings and alternate
 * exchanges. This one returns false if there is no such exchange. */
bool vhost_route(struct vhost *vhost, struct amqp_bytes exchange, const struct route *route,
                 struct targets *targets);
/* Routes a message that has waited in `exchange`'s delay line. Its x-delay is negated by now. */
void exchange_route_due(struct exchange *exchange, const struct route *route,
                        struct targets *targets);

/* NULL if there is none. */
struct queue *vhost_queue_named(struct vhost *vhost, struct amqp_bytes name);
/* The queue lost its last consumer or has expired: undo its declaration and queue_delete it. */
void vhost_retire_queue(struct vhost *vhost, struct queue *queue);

/* The broker owns the topology. `options` outlives it. */
struct topology *topology_new(struct broker *broker, const struct broker_options *options);
/* Takes each stored vhost, policy, exchange, queue and binding, in the order of their ids. */
bool topology_restore(struct topology *topology, const struct definition *definition,
                      struct store_error *error);
/* Follows the last topology_restore. */
void topology_restored(struct topology *topology);
/* Unloads every queue and delay line. */
void topology_free(struct topology *topology);
struct topology *broker_topology(struct broker *broker);
