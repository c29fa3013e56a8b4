/* The life of the topology, which is the broker's to drive. */
#pragma once

#include "server/broker/commit/commit.h"
#include "server/broker/topology/vhost.h"

/* All of these outlive the result, which becomes the queues' router. */
struct topology *topology_new(struct committer *committer, struct queues *queues,
                              const struct broker_options *options);
/* Takes each stored vhost, policy, exchange, queue and binding, in the order of their ids. */
bool topology_restore(struct topology *topology, const struct definition *definition,
                      struct store_error *error);
/* Follows the last topology_restore. */
void topology_restored(struct topology *topology);
/* Gives every queue its settings anew, after a change of the defaults in its options. */
void topology_apply_options(struct topology *topology);
/* Unloads every queue and delay queue. */
void topology_free(struct topology *topology);
