/* How the queues reach the vhosts, exchanges and bindings, which lie above them. */
#pragma once

#include "server/broker/queue/queue.h"

/* Where a message goes: a queue or, with a delay, the delay queue of an exchange on its way. */
struct target {
    struct queue *queue;
    union {
        uint64_t delay_ms;
        uint64_t key_ttl_ms; /* for a key cache: the message's own, or 0 */
    };
    bool is_duplicate; /* for a key cache: the routing found the key there, and went no further */
};

/* No target occurs twice. The caller zeroes it once, reuses it and frees `items`. */
struct targets {
    struct target *items;
    size_t count, capacity;
    uint32_t cache_count;   /* after those `count`, the key caches of the exchanges on the way */
    bool first_cache_leads; /* all the rest lies behind it, so it is asked only at the enqueueing */
};

struct route {
    struct amqp_bytes routing_key;
    struct amqp_bytes headers;     /* for headers exchanges, CC, x-delay and hashing */
    struct amqp_bytes hidden_keys; /* the BCC array */
    struct amqp_bytes properties;  /* for an exchange that hashes a property */
    bool ignore_cc;                /* route by `routing_key` alone */
};

struct router {
    /* Each of these two empties `targets` and fills it. */
    bool (*route)(struct vhost *vhost, struct amqp_bytes exchange, const struct route *route,
                  struct targets *targets);
    /* For a message that has waited in `exchange`'s delay queue. Its x-delay is negated by now. */
    void (*route_due)(struct exchange *exchange, const struct route *route,
                      struct targets *targets);
    /* The queue lost its last consumer or has expired: undo its declaration and queue_delete it. */
    void (*retire)(struct vhost *vhost, struct queue *queue);
};

/* Before the first queue is made. */
void queues_set_router(struct queues *queues, const struct router *router);
