/* Each stored definition as a declared thing, when the broker opens. */
#include <inttypes.h>

#include "base/log.h"
#include "server/broker/topology/arguments.h"

static void restore_vhost(struct topology *topology, uint64_t id, struct amqp_bytes fields) {
    struct amqp_value tags;
    struct vhost_spec spec = {
        .name = table_text(fields, "name"),
        .description = table_text(fields, "description"),
        .tags = table_find(fields, "tags", &tags) ? tags.bytes : (struct amqp_bytes){0},
        .default_queue_type = table_text(fields, "default_queue_type"),
        .limits = table_table(fields, "limits"),
        .protected_from_deletion = table_flag(fields, "protected_from_deletion"),
    };
    vhost_add(topology, &spec)->id = id;
}

static bool restore_policy_of_kind(enum policy_kind kind, struct vhost *vhost, uint64_t id,
                                   struct amqp_bytes fields) {
    struct policy_spec spec = {
        .kind = kind,
        .name = table_text(fields, "name"),
        .pattern = table_text(fields, "pattern"),
        .apply_to = table_text(fields, "apply-to"),
        .priority = table_integer(fields, "priority"),
        .definition = table_table(fields, "definition"),
    };
    struct amqp_error error;
    struct policy *policy = vhost_policy_named(vhost, kind, spec.name) == NULL
                                ? policy_add(vhost, &spec, &error)
                                : NULL;
    if (policy != NULL)
        policy->id = id;
    return policy != NULL;
}

static bool restore_policy(struct vhost *vhost, uint64_t id, struct amqp_bytes fields) {
    return restore_policy_of_kind(POLICY_ORDINARY, vhost, id, fields);
}

static bool restore_operator_policy(struct vhost *vhost, uint64_t id, struct amqp_bytes fields) {
    return restore_policy_of_kind(POLICY_OPERATOR, vhost, id, fields);
}

static bool restore_exchange(struct vhost *vhost, uint64_t id, struct amqp_bytes fields) {
    struct exchange_spec spec = {
        .name = table_text(fields, "name"),
        .type = table_text(fields, "type"),
        .arguments = table_table(fields, "arguments"),
        .durable = true,
        .auto_delete = table_flag(fields, "auto_delete"),
        .internal = table_flag(fields, "internal"),
    };
    enum routing_kind kind;
    if (!exchange_routing_kind(&spec, &kind) || vhost_exchange_named(vhost, spec.name) != NULL)
        return false;
    exchange_add(vhost, id, &spec, kind);
    return true;
}

static bool restore_queue(struct vhost *vhost, uint64_t id, struct amqp_bytes fields) {
    struct queue_spec spec = {
        .name = table_text(fields, "name"),
        .arguments = table_table(fields, "arguments"),
        .durable = true,
        .auto_delete = table_flag(fields, "auto_delete"),
    };
    if (name_index_find(&vhost->queues, spec.name) != NULL)
        return false;
    struct declared_queue *declared = queue_add(vhost, id, &spec);
    struct amqp_value groups;
    declared->paused = table_flag(fields, "paused");
    if (table_find(fields, "paused_groups", &groups))
        declared->paused_groups = bytes_copy(groups.bytes);
    return true;
}

static bool restore_binding(struct vhost *vhost, uint64_t id, struct amqp_bytes fields) {
    struct binding_spec spec = {
        .source = table_text(fields, "source"),
        .destination = table_text(fields, "destination"),
        .routing_key = table_text(fields, "routing_key"),
        .arguments = table_table(fields, "arguments"),
        .to_exchange = bytes_are(table_text(fields, "destination_type"), "exchange"),
    };
    struct exchange *source = vhost_exchange_named(vhost, spec.source);
    struct destination *destination = binding_find_destination(vhost, &spec);
    if (source == NULL || destination == NULL) {
        log_warning("skipped the stored binding from '%.*s' to '%.*s' in vhost '%.*s': one of the "
                    "two is missing from the store",
                    BYTES_ARGS(spec.source), BYTES_ARGS(spec.destination),
                    BYTES_ARGS(vhost->spec.name));
        return true;
    }
    struct binding *binding =
        spec.routing_key.size <= NAME_SIZE_MAX ? binding_add(source, destination, &spec) : NULL;
    if (binding != NULL)
        binding->id = id;
    return binding != NULL;
}

/* If damage took a vhost's own record, what it held is still worth serving. */
static struct vhost *vhost_of(struct topology *topology, struct amqp_bytes fields) {
    struct vhost_spec spec = {.name = table_text(fields, "vhost")};
    struct vhost *vhost = topology_vhost_named(topology, spec.name);
    return vhost != NULL ? vhost : vhost_add(topology, &spec);
}

bool topology_restore(struct topology *topology, const struct definition *definition,
                      struct store_error *error) {
    static bool (*const restorers[DEFINITION_KIND_END])(struct vhost *, uint64_t,
                                                        struct amqp_bytes) = {
        [DEFINITION_POLICY] = restore_policy,
        [DEFINITION_EXCHANGE] = restore_exchange,
        [DEFINITION_QUEUE] = restore_queue,
        [DEFINITION_BINDING] = restore_binding,
        [DEFINITION_OPERATOR_POLICY] = restore_operator_policy,
    };
    if (definition->kind == DEFINITION_VHOST) {
        restore_vhost(topology, definition->id, definition->fields);
        return true;
    }
    if (definition->kind == DEFINITION_GLOBAL_PARAMETER) {
        parameter_add(topology, definition->id, definition->fields);
        return true;
    }
    if (definition->kind < DEFINITION_KIND_END && restorers[definition->kind] != NULL &&
        restorers[definition->kind](vhost_of(topology, definition->fields), definition->id,
                                    definition->fields))
        return true;
    return store_fail(error, "stored definition %" PRIu64 " ('%.*s') is invalid or a duplicate",
                      definition->id, BYTES_ARGS(table_text(definition->fields, "name")));
}

/* A policy may be stored after its queues. They start only now, so that none of them ever runs
 * under a policy that is not its own, and drops messages for it. */
void topology_restored(struct topology *topology) {
    struct vhost *vhost;
    NAME_INDEX_FOREACH (vhost, &topology->vhosts) {
        struct declared_queue *declared;
        NAME_INDEX_FOREACH (declared, &vhost->queues)
            queue_start(declared);
        struct exchange *exchange;
        NAME_INDEX_FOREACH (exchange, &vhost->exchanges)
            exchange_start(exchange);
    }
}
