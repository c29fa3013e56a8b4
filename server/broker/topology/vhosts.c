/* The topology as a whole and its vhosts. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"
#include "server/broker/topology/limits.h"

struct topology *topology_new(struct committer *committer, struct queues *queues,
                              const struct broker_options *options) {
    static const struct router router = {
        .route = vhost_route, .route_due = exchange_route_due, .retire = vhost_retire_queue};
    queues_set_router(queues, &router);
    struct topology *topology = must_calloc(1, sizeof *topology);
    topology->committer = committer;
    topology->queues = queues;
    topology->options = options;
    return topology;
}

void topology_free(struct topology *topology) {
    topology->unloading = true;
    for (struct vhost *vhost = name_index_first(&topology->vhosts), *next; vhost != NULL;
         vhost = next) {
        next = name_index_next(&vhost->entry);
        vhost_delete(vhost);
    }
    parameters_free(topology);
    key_search_free(&topology->search);
    free(topology);
}

bool vhost_spec_check(const struct vhost_spec *spec, struct amqp_error *error) {
    if (!name_check("vhost", spec->name, error))
        return false;
    if (spec->description.size + spec->tags.size > ARGUMENTS_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "the description and tags of vhost '%.*s' exceed the limit of %d bytes",
                         BYTES_ARGS(spec->name), ARGUMENTS_SIZE_MAX);
    struct amqp_bytes type = spec->default_queue_type;
    if (type.size > 0 && !word_is_among(type, "classic quorum undefined"))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "unsupported default_queue_type '%.*s' for vhost '%.*s': wqd has classic "
                         "and quorum queues",
                         BYTES_ARGS(type), BYTES_ARGS(spec->name));
    return limits_check(spec->limits, VHOST_LIMIT_NAMES, error);
}

struct vhost *vhost_add(struct topology *topology, const struct vhost_spec *spec) {
    struct vhost *vhost = topology_vhost_named(topology, spec->name);
    if (vhost == NULL) {
        vhost = must_calloc(1, sizeof *vhost);
        vhost->topology = topology;
        vhost->spec.name = bytes_copy(spec->name);
        name_index_add(&topology->vhosts, &vhost->entry, vhost->spec.name);
        topology->counts.vhosts++;
        exchanges_add_built_in(vhost);
    }
    struct vhost_spec old = vhost->spec; /* `spec` may point into it */
    vhost->spec.description = bytes_copy(spec->description);
    vhost->spec.tags = bytes_copy(spec->tags);
    bool quorum = spec->default_queue_type.size > 0 ? bytes_are(spec->default_queue_type, "quorum")
                                                    : topology->options->quorum_by_default;
    vhost->spec.default_queue_type = bytes_of(queue_type_name(quorum));
    vhost->spec.limits = bytes_copy(spec->limits);
    vhost->spec.protected_from_deletion = spec->protected_from_deletion;
    bytes_free(old.limits);
    bytes_free(old.description);
    bytes_free(old.tags);
    return vhost;
}

struct vhost *topology_put_vhost(struct topology *topology, const struct vhost_spec *spec,
                                 struct amqp_error *error) {
    struct topology_counts more = {.vhosts = topology_vhost_named(topology, spec->name) == NULL};
    if (!vhost_spec_check(spec, error) || !topology_has_room(topology, more, error))
        return NULL;
    struct vhost *vhost = vhost_add(topology, spec);
    record_vhost(vhost);
    return vhost;
}

struct vhost *topology_vhost_named(struct topology *topology, struct amqp_bytes name) {
    return name_index_find(&topology->vhosts, name);
}

void vhost_delete(struct vhost *vhost) {
    struct topology *topology = vhost->topology;
    for (struct declared_queue *queue; (queue = name_index_first(&vhost->queues)) != NULL;)
        queue_remove(queue);
    struct exchange *exchange;
    NAME_INDEX_FOREACH (exchange, &vhost->exchanges)
        exchange_doom(exchange);
    exchanges_sweep(vhost);
    policies_remove_all(vhost);

    record_delete(topology, vhost->id);
    name_index_remove(&topology->vhosts, &vhost->entry);
    topology->counts.vhosts--;
    bytes_free(vhost->spec.name);
    bytes_free(vhost->spec.description);
    bytes_free(vhost->spec.tags);
    bytes_free(vhost->spec.limits);
    free(vhost);
}

const struct vhost_spec *vhost_spec(const struct vhost *vhost) {
    return &vhost->spec;
}

struct amqp_bytes vhost_name(const struct vhost *vhost) {
    return vhost->spec.name;
}

void topology_apply_options(struct topology *topology) {
    struct vhost *vhost;
    NAME_INDEX_FOREACH (vhost, &topology->vhosts) {
        struct declared_queue *declared;
        NAME_INDEX_FOREACH (declared, &vhost->queues)
            queue_apply_policy(declared);
    }
}

void topology_each_vhost(struct topology *topology, vhost_visitor *visit, void *context) {
    struct vhost *vhost;
    NAME_INDEX_FOREACH (vhost, &topology->vhosts)
        visit(context, vhost);
}
