/* Virtual hosts. declare.h has what they hold, and policy.h their policies.
 *
 * A function that takes a spec copies it. A spec or a name that is returned is lent until the thing
 * changes or goes. A visitor must not declare or delete anything. */
#pragma once

#include "server/broker/queue/route.h"

struct topology;

enum { NAME_SIZE_MAX = 255 };

/* Since the start. A declaration counts whether or not its queue was there. */
struct queue_churn {
    uint64_t declared, created, deleted;
};

struct topology_counts {
    uint64_t vhosts, queues, exchanges, bindings, policies, parameters;
};

/* Every vhost's built-in exchanges and the hidden reply queues are counted nowhere. */
struct topology_counts topology_counts(const struct topology *topology);
struct queue_churn topology_queue_churn(const struct topology *topology);
/* Fails with a text that names the limit if that many more would pass one. */
bool topology_has_room(const struct topology *topology, struct topology_counts more,
                       struct amqp_error *error);
/* Ask after any declare, bind or delete. If true, a stored change is not on disk yet, and the reply
 * waits for broker_is_synced(*batch). That covers a redeclare that overtakes the first commit. */
bool topology_needs_sync(struct topology *topology, uint64_t *batch);

struct vhost_spec {
    struct amqp_bytes name, description;
    struct amqp_bytes tags;               /* an array of strings */
    struct amqp_bytes default_queue_type; /* "classic" or "quorum"; empty means "classic" */
    struct amqp_bytes limits;             /* see limits.h */
    bool protected_from_deletion;
};

bool vhost_spec_check(const struct vhost_spec *spec, struct amqp_error *error);
/* Creates the vhost with its built-in exchanges, or changes it. NULL on failure. */
struct vhost *topology_put_vhost(struct topology *topology, const struct vhost_spec *spec,
                                 struct amqp_error *error);
/* NULL if there is none. */
struct vhost *topology_vhost_named(struct topology *topology, struct amqp_bytes name);
/* Deletes it with all that it holds. Close its channels first. The server calls this through
 * auth_delete_vhost, which takes the permissions along. */
void vhost_delete(struct vhost *vhost);

const struct vhost_spec *vhost_spec(const struct vhost *vhost);
struct amqp_bytes vhost_name(const struct vhost *vhost);
/* Fails if the vhost's own limit has no room for that many more queues, of which `name` is one. */
bool vhost_has_room(const struct vhost *vhost, uint64_t more_queues, struct amqp_bytes name,
                    struct amqp_error *error);

/* Empties `targets` and fills it, following exchange-to-exchange bindings and alternate exchanges.
 * Returns false if there is no such exchange. */
bool vhost_route(struct vhost *vhost, struct amqp_bytes exchange, const struct route *route,
                 struct targets *targets);
/* The same for a message that has waited in `exchange`'s delay queue. */
void exchange_route_due(struct exchange *exchange, const struct route *route,
                        struct targets *targets);
/* NULL if there is none. */
struct queue *vhost_queue_named(struct vhost *vhost, struct amqp_bytes name);
/* Deletes a queue that nothing uses any more, with no check. */
void vhost_retire_queue(struct vhost *vhost, struct queue *queue);

typedef void vhost_visitor(void *context, struct vhost *vhost);

/* Visitors see things in the order of their creation. */
void topology_each_vhost(struct topology *topology, vhost_visitor *visit, void *context);
