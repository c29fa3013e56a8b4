/* Each declared thing as a stored definition. storage/types.h lists the fields. */
#include "server/broker/topology/arguments.h"

/* Takes over `fields`. */
static void record(struct topology *topology, enum definition_kind kind, uint64_t id,
                   struct buffer *fields) {
    struct definition definition = {.id = id, .kind = kind, .fields = buffer_bytes(fields)};
    commit_put_definition(topology->committer, &definition);
    topology->changed = true;
    buffer_free(fields);
}

void record_delete(struct topology *topology, uint64_t id) {
    if (id == 0 || topology->unloading)
        return;
    commit_delete_definition(topology->committer, id);
    topology->changed = true;
}

static struct buffer fields_naming(const struct vhost *vhost, struct amqp_bytes name) {
    struct buffer fields = {0};
    table_put_text(&fields, "vhost", vhost->spec.name);
    table_put_text(&fields, "name", name);
    return fields;
}

void record_vhost(struct vhost *vhost) {
    if (vhost->id == 0)
        vhost->id = commit_new_id(vhost->topology->committer);
    struct buffer fields = {0};
    table_put_text(&fields, "name", vhost->spec.name);
    table_put_text(&fields, "description", vhost->spec.description);
    table_put_array(&fields, "tags", vhost->spec.tags);
    table_put_text(&fields, "default_queue_type", vhost->spec.default_queue_type);
    if (vhost->spec.limits.size > 0)
        table_put_table(&fields, "limits", vhost->spec.limits);
    if (vhost->spec.protected_from_deletion)
        table_put_flag(&fields, "protected_from_deletion", true);
    record(vhost->topology, DEFINITION_VHOST, vhost->id, &fields);
}

void record_policy(struct vhost *vhost, const struct policy *policy) {
    struct buffer fields = fields_naming(vhost, policy->spec.name);
    table_put_text(&fields, "pattern", policy->spec.pattern);
    table_put_text(&fields, "apply-to", policy->spec.apply_to);
    table_put_integer(&fields, "priority", policy->spec.priority);
    table_put_table(&fields, "definition", policy->spec.definition);
    bool of_operator = policy->spec.kind == POLICY_OPERATOR;
    record(vhost->topology, of_operator ? DEFINITION_OPERATOR_POLICY : DEFINITION_POLICY,
           policy->id, &fields);
}

void record_parameter(struct topology *topology, uint64_t id, struct amqp_bytes parameter) {
    struct buffer fields = {0};
    put_bytes(&fields, parameter);
    record(topology, DEFINITION_GLOBAL_PARAMETER, id, &fields);
}

void record_exchange(const struct exchange *exchange) {
    if (!exchange->spec.durable)
        return;
    struct buffer fields = fields_naming(exchange->vhost, exchange->spec.name);
    table_put_text(&fields, "type", exchange->spec.type);
    table_put_flag(&fields, "durable", true);
    table_put_flag(&fields, "auto_delete", exchange->spec.auto_delete);
    table_put_flag(&fields, "internal", exchange->spec.internal);
    table_put_table(&fields, "arguments", exchange->spec.arguments);
    record(exchange->vhost->topology, DEFINITION_EXCHANGE, exchange->id, &fields);
}

void record_queue(const struct declared_queue *declared) {
    const struct queue_identity *identity = &declared->identity;
    if (!identity->stored)
        return;
    struct buffer fields = fields_naming(identity->vhost, identity->name);
    table_put_text(&fields, "type", bytes_of(queue_type_name(declared->quorum)));
    table_put_flag(&fields, "durable", true);
    table_put_flag(&fields, "auto_delete", identity->auto_delete);
    table_put_table(&fields, "arguments", declared->arguments);
    table_put_flag(&fields, "paused", declared->paused);
    if (declared->paused_groups.size > 0)
        table_put_array(&fields, "paused_groups", declared->paused_groups);
    record(identity->vhost->topology, DEFINITION_QUEUE, identity->id, &fields);
}

void record_binding(struct binding *binding) {
    struct vhost *vhost = binding->source->vhost;
    struct binding_spec spec = binding_describe(binding);
    binding->id = commit_new_id(vhost->topology->committer);
    struct buffer fields = {0};
    table_put_text(&fields, "vhost", vhost->spec.name);
    table_put_text(&fields, "source", spec.source);
    table_put_text(&fields, "destination", spec.destination);
    table_put_text(&fields, "destination_type", bytes_of(spec.to_exchange ? "exchange" : "queue"));
    table_put_text(&fields, "routing_key", spec.routing_key);
    table_put_table(&fields, "arguments", spec.arguments);
    record(vhost->topology, DEFINITION_BINDING, binding->id, &fields);
}

bool topology_needs_sync(struct topology *topology, uint64_t *batch) {
    if (topology->changed) {
        topology->batch = commit_sync(topology->committer);
        topology->changed = false;
        topology->syncing = true;
    }
    topology->syncing =
        topology->syncing && !commit_has_batch(topology->committer, topology->batch);
    *batch = topology->batch;
    return topology->syncing;
}
