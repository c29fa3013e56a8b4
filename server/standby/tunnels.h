/* The leader's ends of the tunnels that bring it the standbys' AMQP clients. */
#pragma once

#include "server/cluster/cluster.h"
#include "server/net/connection.h"

struct tunnels;

struct tunnels *tunnels_new(struct cluster *cluster);
void tunnels_free(struct tunnels *tunnels);
/* Where new clients go from now on. With NULL they are turned away. */
void tunnels_serve(struct tunnels *tunnels, struct connections *connections);
/* Takes over the stream. A standby has one tunnel, so this ends its last. */
void tunnels_add(struct tunnels *tunnels, size_t standby, struct stream stream);
/* Call it after each turn of the event loop. A standby that is frozen or cut off closes nothing,
 * and this ends its clients for it, so that the tasks they hold go to other workers. */
void tunnels_review(struct tunnels *tunnels);
