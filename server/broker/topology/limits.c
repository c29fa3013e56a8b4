/* How many things may be declared. */
#include <inttypes.h>

#include "server/broker/topology/arguments.h"
#include "server/broker/topology/limits.h"

enum { VHOSTS_MAX = 100000, POLICIES_MAX = 10000, PARAMETERS_MAX = 1000 };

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
        {"global parameter", "", have->parameters, more.parameters, PARAMETERS_MAX},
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

bool limits_check(struct amqp_bytes limits, const char *names, struct amqp_error *error) {
    struct amqp_field limit;
    int64_t number;
    for (struct cursor cursor = cursor_over(limits); table_next(&cursor, &limit);) {
        if (!word_is_among(limit.name, names))
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "'%.*s' is none of the limits: %s",
                             BYTES_ARGS(limit.name), names);
        if (!value_to_integer(limit.value, &number))
            return amqp_fail(error, AMQP_PRECONDITION_FAILED, "limit '%.*s' must be a whole number",
                             BYTES_ARGS(limit.name));
    }
    return true;
}

uint64_t limit_named(struct amqp_bytes limits, const char *name) {
    struct amqp_value value;
    int64_t number;
    bool is_set = table_find(limits, name, &value) && value_to_integer(value, &number);
    return is_set && number >= 0 ? (uint64_t)number : UINT64_MAX;
}

bool vhost_has_room(const struct vhost *vhost, uint64_t more_queues, struct amqp_bytes name,
                    struct amqp_error *error) {
    uint64_t most = limit_named(vhost->spec.limits, "max-queues");
    return vhost->queue_count + more_queues <= most ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "cannot declare queue '%.*s': queue limit in vhost '%.*s' (%" PRIu64
                     ") is reached",
                     BYTES_ARGS(name), BYTES_ARGS(vhost->spec.name), most);
}
