/* A walk over vhosts and what they hold, taken a few things at a time so that clients are served in
 * between. It visits once each thing that was there when the walk came to its vhost and has not
 * gone since. */
#pragma once

#include "server/broker/topology/declare.h"

/* About a third of a millisecond, if a visit only reads counts. */
enum { WALK_STEP_SIZE = 512 };

struct walk;

/* Which vhosts. A zeroed one means all. */
struct walk_scope {
    struct vhost *only;
    bool (*includes)(void *context, struct amqp_bytes vhost);
    void *context;
};

/* Called in this order for each vhost. Any may be NULL. */
struct walk_plan {
    vhost_visitor *enter;
    queue_visitor *queue; /* leaves out the hidden ones */
    exchange_visitor *exchange;
    binding_visitor *binding;
    vhost_visitor *leave; /* unless the vhost was deleted meanwhile */
    void *context;
};

struct walk *walk_new(struct topology *topology, struct walk_scope scope, struct walk_plan plan);
/* Visits up to `count` things. Returns whether the walk has ended. */
bool walk_step(struct walk *walk, size_t count);
/* Accepts NULL. */
void walk_free(struct walk *walk);

/* Whether there are so many that they should be found by a walk. */
bool many_bindings_start_at(const struct exchange *exchange);
bool many_bindings_end_at_exchange(const struct exchange *exchange);
bool many_bindings_end_at_queue(const struct queue *queue);
