/* Declaring, finding and deleting exchanges. */
#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/queue/key_cache.h"
#include "server/broker/topology/arguments.h"

#define TEXT(literal)                                                                              \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }

/* They are the same in every vhost, so they are not stored. */
static const struct exchange_spec built_in[] = {
    {TEXT(""), TEXT("direct"), .durable = true},
    {TEXT("amq.direct"), TEXT("direct"), .durable = true},
    {TEXT("amq.fanout"), TEXT("fanout"), .durable = true},
    {TEXT("amq.headers"), TEXT("headers"), .durable = true},
    {TEXT("amq.match"), TEXT("headers"), .durable = true},
    {TEXT("amq.rabbitmq.trace"), TEXT("topic"), .durable = true, .internal = true},
    {TEXT("amq.topic"), TEXT("topic"), .durable = true},
};

const struct exchange_spec *exchange_built_in(struct amqp_bytes name) {
    for (size_t i = 0; i < ARRAY_COUNT(built_in); i++)
        if (bytes_equal(name, built_in[i].name))
            return &built_in[i];
    return NULL;
}

void exchanges_add_built_in(struct vhost *vhost) {
    for (size_t i = 0; i < ARRAY_COUNT(built_in); i++) {
        enum routing_kind kind = ROUTING_DIRECT;
        exchange_routing_kind(&built_in[i], &kind);
        exchange_add(vhost, 0, &built_in[i], kind);
    }
    vhost->default_exchange = name_index_first(&vhost->exchanges);
}

struct exchange *exchange_add(struct vhost *vhost, uint64_t id, const struct exchange_spec *spec,
                              enum routing_kind kind) {
    struct exchange *exchange = must_calloc(1, sizeof *exchange);
    exchange->vhost = vhost;
    exchange->id = id;
    exchange->kind = kind;
    exchange->spec = *spec;
    exchange->spec.name = bytes_copy(spec->name);
    exchange->spec.type = bytes_copy(spec->type);
    exchange->spec.arguments = bytes_copy(spec->arguments);
    exchange->destination.is_exchange = true;
    TAILQ_INIT(&exchange->destination.bindings);
    TAILQ_INIT(&exchange->bindings);
    name_index_add(&vhost->exchanges, &exchange->entry, exchange->spec.name);
    vhost->topology->counts.exchanges += id != 0;
    return exchange;
}

void exchange_apply_policy(struct exchange *exchange) {
    if (exchange == exchange->vhost->default_exchange)
        return;
    exchange->policy = policy_choose(exchange->vhost, POLICY_EXCHANGES, exchange->spec.name);
    struct amqp_value name = {0};
    exchange->has_alternate =
        table_find(exchange->spec.arguments, "alternate-exchange", &name) ||
        table_find(policy_definition(exchange->policy), "alternate-exchange", &name);
    exchange->alternate = name.bytes;
}

void exchange_start(struct exchange *exchange) {
    exchange_apply_policy(exchange);
    const struct exchange_spec *spec = &exchange->spec;
    struct queues *queues = exchange->vhost->topology->queues;
    exchange->identity = (struct queue_identity){
        .id = exchange->id,
        .vhost = exchange->vhost,
        .vhost_name = exchange->vhost->spec.name,
        .name = spec->name,
        .stored = spec->durable,
    };
    if (exchange_delays(spec))
        exchange->delay_queue = delay_queue_new(queues, &exchange->identity, exchange);
    if (!exchange_deduplicates(spec))
        return;
    exchange->identity.stored &=
        bytes_are(table_text(spec->arguments, "x-cache-persistence"), "disk");
    exchange->key_cache = key_cache_new(queues, &exchange->identity, exchange,
                                        positive_number(spec->arguments, "x-cache-size"),
                                        positive_number(spec->arguments, "x-cache-ttl"));
}

static void exchange_remove(struct exchange *exchange) {
    struct topology *topology = exchange->vhost->topology;
    bindings_remove_all(&exchange->bindings);
    bindings_remove_all(&exchange->destination.bindings);
    name_index_remove(&exchange->vhost->exchanges, &exchange->entry);
    topology->counts.exchanges -= exchange->id != 0;
    if (exchange->spec.durable)
        record_delete(topology, exchange->id);
    if (exchange->delay_queue != NULL)
        (topology->unloading ? queue_unload : queue_delete)(exchange->delay_queue);
    if (exchange->key_cache != NULL)
        (topology->unloading ? queue_unload : queue_delete)(exchange->key_cache);
    bytes_free(exchange->spec.name);
    bytes_free(exchange->spec.type);
    bytes_free(exchange->spec.arguments);
    free(exchange);
}

void exchange_doom(struct exchange *exchange) {
    if (exchange->doomed)
        return;
    exchange->doomed = true;
    exchange->next_doomed = exchange->vhost->doomed;
    exchange->vhost->doomed = exchange;
}

void exchanges_sweep(struct vhost *vhost) {
    while (vhost->doomed != NULL) {
        struct exchange *exchange = vhost->doomed;
        vhost->doomed = exchange->next_doomed;
        exchange_remove(exchange);
    }
}

static bool check_request(const struct exchange_spec *spec, struct amqp_error *error) {
    return exchange_type_check(spec->type, error) &&
           (spec->name.size > 0 || fail_default_exchange(error));
}

bool exchange_spec_check(struct amqp_bytes vhost_name, const struct exchange_spec *spec,
                         struct amqp_error *error) {
    struct resource resource = {"exchange", spec->name, vhost_name};
    return check_request(spec, error) && name_check("exchange", spec->name, error) &&
           name_check_unreserved(resource, error) &&
           exchange_arguments_check(resource, spec, error);
}

static bool check_redeclare(const struct exchange *exchange, const struct exchange_spec *spec,
                            struct amqp_error *error) {
    struct resource resource = exchange_resource(exchange->vhost, spec->name);
    const struct exchange_spec *current = &exchange->spec;
    return check_request(spec, error) &&
           equivalent_text(resource, "type", spec->type, current->type, error) &&
           equivalent_flag(resource, "durable", spec->durable, current->durable, error) &&
           equivalent_flag(resource, "auto_delete", spec->auto_delete, current->auto_delete,
                           error) &&
           equivalent_flag(resource, "internal", spec->internal, current->internal, error) &&
           exchange_arguments_equivalent(exchange, spec->arguments, error);
}

bool vhost_declare_exchange(struct vhost *vhost, const struct exchange_spec *spec,
                            struct amqp_error *error) {
    struct exchange *exchange = vhost_exchange_named(vhost, spec->name);
    if (exchange != NULL)
        return check_redeclare(exchange, spec, error);
    enum routing_kind kind;
    if (!exchange_spec_check(vhost->spec.name, spec, error) ||
        !exchange_routing_kind(spec, &kind) ||
        !topology_has_room(vhost->topology, (struct topology_counts){.exchanges = 1}, error) ||
        (spec->durable && !disk_admits_definition(vhost->topology->committer, error)))
        return false;
    exchange = exchange_add(vhost, commit_new_id(vhost->topology->committer), spec, kind);
    record_exchange(exchange);
    exchange_start(exchange);
    return true;
}

struct exchange *vhost_exchange_named(struct vhost *vhost, struct amqp_bytes name) {
    return name.size == 0 ? vhost->default_exchange : name_index_find(&vhost->exchanges, name);
}

struct exchange *vhost_find_exchange(struct vhost *vhost, struct amqp_bytes name,
                                     struct amqp_error *error) {
    if (name.size == 0) {
        fail_default_exchange(error);
        return NULL;
    }
    struct exchange *exchange = vhost_exchange_named(vhost, name);
    if (exchange == NULL)
        fail_not_found(exchange_resource(vhost, name), error);
    return exchange;
}

bool vhost_check_publish(struct vhost *vhost, struct amqp_bytes exchange,
                         struct amqp_error *error) {
    if (exchange.size == 0)
        return true;
    const struct exchange *found = vhost_find_exchange(vhost, exchange, error);
    if (found == NULL)
        return false;
    return !found->spec.internal ||
           amqp_fail(error, AMQP_ACCESS_REFUSED, "cannot publish to internal " RESOURCE_FORMAT,
                     RESOURCE_ARGS(exchange_resource(vhost, exchange)));
}

bool vhost_delete_exchange(struct vhost *vhost, struct amqp_bytes name, unsigned conditions,
                           struct amqp_error *error) {
    struct resource resource = exchange_resource(vhost, name);
    if (name.size == 0)
        return fail_default_exchange(error);
    if (name_is_reserved(name))
        return amqp_fail(error, AMQP_ACCESS_REFUSED,
                         "deletion of system " RESOURCE_FORMAT " not allowed",
                         RESOURCE_ARGS(resource));
    struct exchange *exchange = vhost_exchange_named(vhost, name);
    if (exchange == NULL)
        return true;
    if ((conditions & DELETE_IF_UNUSED) != 0 && !TAILQ_EMPTY(&exchange->bindings))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, RESOURCE_FORMAT " in use",
                         RESOURCE_ARGS(resource));
    exchange_doom(exchange);
    exchanges_sweep(vhost);
    return true;
}

struct exchange_description exchange_describe(const struct exchange *exchange) {
    return (struct exchange_description){
        .spec = exchange->spec,
        .vhost = exchange->vhost,
        .policy = exchange->policy != NULL ? &exchange->policy->spec : NULL,
        .built_in = exchange->id == 0,
        .published_in = exchange->published_in,
        .published_out = exchange->published_out,
        .delayed = exchange->delay_queue != NULL ? queue_counts(exchange->delay_queue).delayed : 0,
    };
}

struct queue *exchange_key_cache(const struct exchange *exchange) {
    return exchange->key_cache;
}

struct queue *exchange_delay_queue(const struct exchange *exchange) {
    return exchange->delay_queue;
}

void vhost_each_exchange(struct vhost *vhost, exchange_visitor *visit, void *context) {
    struct exchange *exchange;
    NAME_INDEX_FOREACH (exchange, &vhost->exchanges)
        visit(context, exchange);
}
