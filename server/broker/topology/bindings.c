/* Binding and unbinding. A binding is in its vhost's index and on the lists of its source, its
 * destination and its key, so that no change has to search. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"
#include "server/broker/topology/matching.h"

static void put_sorted(struct buffer *out, struct amqp_bytes table) {
    struct amqp_field *fields = NULL;
    size_t count = table_sort_fields(table, &fields);
    for (size_t i = 0; i < count; i++)
        table_put_field(out, fields[i]);
    free(fields);
}

/* Two bindings are the same if these bytes are. */
static struct buffer identity_of(const struct exchange *source,
                                 const struct destination *destination,
                                 const struct binding_spec *spec) {
    struct buffer identity = {0};
    put_u64(&identity, (uintptr_t)source);
    put_u64(&identity, (uintptr_t)destination);
    put_long_string(&identity, spec->routing_key);
    put_sorted(&identity, spec->arguments);
    return identity;
}

static struct binding *binding_new(struct amqp_bytes identity) {
    struct binding *binding = must_calloc(1, sizeof *binding + identity.size);
    memcpy(binding->identity, identity.data, identity.size);
    struct cursor cursor = cursor_over((struct amqp_bytes){binding->identity, identity.size});
    take_bytes(&cursor, 2 * sizeof(uint64_t));
    binding->routing_key = take_long_string(&cursor);
    binding->arguments = take_bytes(&cursor, cursor.left);
    return binding;
}

struct binding *binding_add(struct exchange *source, struct destination *destination,
                            const struct binding_spec *spec) {
    struct vhost *vhost = source->vhost;
    struct buffer identity = identity_of(source, destination, spec);
    struct binding *binding = NULL;
    if (name_index_find(&vhost->bindings, buffer_bytes(&identity)) == NULL) {
        binding = binding_new(buffer_bytes(&identity));
        name_index_add(&vhost->bindings, &binding->entry,
                       (struct amqp_bytes){binding->identity, identity.size});
    }
    buffer_free(&identity);
    if (binding == NULL)
        return NULL;

    binding->source = source;
    binding->destination = destination;
    TAILQ_INSERT_TAIL(&source->bindings, binding, source_link);
    TAILQ_INSERT_TAIL(&destination->bindings, binding, destination_link);
    vhost->topology->counts.bindings++;
    if (source->kind == ROUTING_DIRECT)
        binding->node = key_tree_add_direct(&source->keys, binding->routing_key);
    else if (source->kind == ROUTING_TOPIC)
        binding->node = key_tree_add_topic(&source->keys, binding->routing_key);
    else if (source->kind == ROUTING_HEADERS)
        binding->places = header_index_add(&source->headers, binding, binding->arguments);
    else if (source->kind == ROUTING_HASH)
        hash_binding_prepare(binding);
    if (binding->node != NULL)
        TAILQ_INSERT_TAIL(&binding->node->bindings, binding, key_link);
    return binding;
}

static void binding_remove(struct binding *binding) {
    struct exchange *source = binding->source;
    struct vhost *vhost = source->vhost;
    record_delete(vhost->topology, binding->id);
    name_index_remove(&vhost->bindings, &binding->entry);
    vhost->topology->counts.bindings--;
    TAILQ_REMOVE(&source->bindings, binding, source_link);
    TAILQ_REMOVE(&binding->destination->bindings, binding, destination_link);
    if (binding->node != NULL) {
        TAILQ_REMOVE(&binding->node->bindings, binding, key_link);
        key_tree_prune(&source->keys, binding->node);
    }
    if (binding->places != NULL)
        header_index_remove(&source->headers, binding->places);
    free(binding);
    if (source->spec.auto_delete && TAILQ_EMPTY(&source->bindings))
        exchange_doom(source);
}

void bindings_remove_all(struct binding_list *bindings) {
    while (!TAILQ_EMPTY(bindings))
        binding_remove(TAILQ_FIRST(bindings)); // NOLINT(clang-analyzer-unix.Malloc): it unlinks
}

struct destination *binding_find_destination(struct vhost *vhost, const struct binding_spec *spec) {
    if (spec->to_exchange) {
        struct exchange *exchange = vhost_exchange_named(vhost, spec->destination);
        return exchange != NULL ? &exchange->destination : NULL;
    }
    struct declared_queue *queue = name_index_find(&vhost->queues, spec->destination);
    return queue != NULL && !queue->hidden ? &queue->destination : NULL;
}

static struct binding *binding_find(struct vhost *vhost, const struct binding_spec *spec) {
    struct buffer identity = identity_of(vhost_exchange_named(vhost, spec->source),
                                         binding_find_destination(vhost, spec), spec);
    struct binding *binding = name_index_find(&vhost->bindings, buffer_bytes(&identity));
    buffer_free(&identity);
    return binding;
}

static bool check_not_default(const struct binding_spec *spec, struct amqp_error *error) {
    return (spec->source.size > 0 && (!spec->to_exchange || spec->destination.size > 0)) ||
           fail_default_exchange(error);
}

bool binding_spec_check(const struct exchange_spec *source, const struct binding_spec *spec,
                        struct amqp_error *error) {
    if (!check_not_default(spec, error))
        return false;
    if (spec->routing_key.size > NAME_SIZE_MAX || spec->arguments.size > ARGUMENTS_SIZE_MAX)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "a binding has at most %d bytes of routing key and %d of arguments",
                         NAME_SIZE_MAX, ARGUMENTS_SIZE_MAX);
    enum routing_kind kind = ROUTING_DIRECT;
    exchange_routing_kind(source, &kind);
    return (kind != ROUTING_HEADERS || headers_binding_check(spec->arguments, error)) &&
           (kind != ROUTING_HASH || hash_binding_check(spec->routing_key, error));
}

bool vhost_bind(struct vhost *vhost, const struct binding_spec *spec,
                const struct queue_owner *owner, struct amqp_error *error) {
    if (!check_not_default(spec, error))
        return false;
    struct exchange *source = vhost_find_exchange(vhost, spec->source, error);
    if (source == NULL)
        return false;
    bool found = spec->to_exchange
                     ? vhost_find_exchange(vhost, spec->destination, error) != NULL
                     : vhost_find_queue(vhost, spec->destination, owner, error) != NULL;
    if (!found || !binding_spec_check(&source->spec, spec, error))
        return false;
    struct destination *end = binding_find_destination(vhost, spec);
    bool stored = source->spec.durable &&
                  (spec->to_exchange ? as_exchange(end)->spec.durable : as_queue(end)->stored);
    if (!topology_has_room(vhost->topology, (struct topology_counts){.bindings = 1}, error) ||
        (stored && !disk_admits_definition(vhost->topology->committer, error)))
        return vhost_has_binding(vhost, spec);
    struct binding *binding = binding_add(source, end, spec);
    if (binding != NULL && stored)
        record_binding(binding);
    return true;
}

bool vhost_unbind(struct vhost *vhost, const struct binding_spec *spec, struct amqp_error *error) {
    if (!check_not_default(spec, error))
        return false;
    struct binding *binding = binding_find(vhost, spec);
    if (binding != NULL)
        binding_remove(binding);
    exchanges_sweep(vhost);
    return true;
}

bool vhost_has_binding(struct vhost *vhost, const struct binding_spec *spec) {
    return binding_find(vhost, spec) != NULL;
}

static void show(const struct binding *binding, binding_visitor *visit, void *context) {
    struct binding_spec spec = binding_describe(binding);
    visit(context, &spec, binding->id != 0);
}

static void show_inbound(const struct destination *end, binding_visitor *visit, void *context) {
    struct binding *binding;
    TAILQ_FOREACH (binding, &end->bindings, destination_link)
        show(binding, visit, context);
}

void vhost_each_binding(struct vhost *vhost, binding_visitor *visit, void *context) {
    struct binding *binding;
    NAME_INDEX_FOREACH (binding, &vhost->bindings)
        show(binding, visit, context);
}

void queue_each_binding(const struct queue *queue, binding_visitor *visit, void *context) {
    show_inbound(&queue_declaration(queue)->destination, visit, context);
}

void exchange_each_binding_from(struct exchange *exchange, binding_visitor *visit, void *context) {
    struct binding *binding;
    TAILQ_FOREACH (binding, &exchange->bindings, source_link)
        show(binding, visit, context);
}

void exchange_each_binding_to(struct exchange *exchange, binding_visitor *visit, void *context) {
    show_inbound(&exchange->destination, visit, context);
}
