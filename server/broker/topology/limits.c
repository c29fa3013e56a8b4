/* How many things may be declared. */
#include <inttypes.h>

#include "server/broker/topology/model.h"

enum { VHOSTS_MAX = 100000, POLICIES_MAX = 10000 };

struct topology_counts topology_counts(const struct topology *topology) {
    return topology->counts;
}

bool topology_has_room(const struct topology *topology, struct topology_counts more,
                       struct amqp_error *error) {
    const struct topology_counts *have = &topology->counts;
    const struct broker_options *options = topology->options;
    const struct {
        const char *kind, *setting;
        uint64_t have, more, most;
    } limits[] = {
        {"vhost", "", have->vhosts, more.vhosts, VHOSTS_MAX},
        {"policy", "", have->policies, more.policies, POLICIES_MAX},
        {"queue", "; see --max-queues", have->queues, more.queues, options->max_queues},
        {"exchange", "; see --max-exchanges", have->exchanges, more.exchanges,
         options->max_exchanges},
        {"binding", "; see --max-bindings", have->bindings, more.bindings, options->max_bindings},
    };
    for (size_t i = 0; i < ARRAY_COUNT(limits); i++)
        if (limits[i].more > 0 && limits[i].most > 0 &&
            limits[i].have + limits[i].more > limits[i].most)
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "%s limit (%" PRIu64 ") is reached%s",
                             limits[i].kind, limits[i].most, limits[i].setting);
    return true;
}
