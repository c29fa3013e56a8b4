/* Declaring, finding and deleting queues. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "server/broker/topology/arguments.h"

static struct amqp_bytes copy_to(uint8_t *space, struct amqp_bytes bytes) {
    if (bytes.size > 0)
        memcpy(space, bytes.data, bytes.size);
    return (struct amqp_bytes){space, bytes.size};
}

struct declared_queue *queue_add(struct vhost *vhost, uint64_t id, const struct queue_spec *spec) {
    struct declared_queue *declared =
        must_calloc(1, sizeof *declared + spec->name.size + spec->arguments.size);
    declared->identity = (struct queue_identity){
        .id = id,
        .vhost = vhost,
        .vhost_name = vhost->spec.name,
        .name = copy_to(declared->bytes, spec->name),
        .stored = spec->durable && !spec->exclusive,
        .auto_delete = spec->auto_delete,
    };
    declared->arguments = copy_to(declared->bytes + spec->name.size, spec->arguments);
    declared->durable = spec->durable;
    declared->quorum = bytes_are(table_text(spec->arguments, "x-queue-type"), "quorum");
    declared->hidden = bytes_start_with(spec->name, bytes_of(DIRECT_REPLY_TO "."));
    TAILQ_INIT(&declared->destination.bindings);
    name_index_add(&vhost->queues, &declared->entry, declared->identity.name);
    vhost->topology->counts.queues += !declared->hidden;
    vhost->queue_count += !declared->hidden;
    return declared;
}

enum policy_subject queue_policy_subject(const struct declared_queue *declared) {
    return declared->quorum ? POLICY_QUORUM_QUEUES : POLICY_CLASSIC_QUEUES;
}

static struct queue_settings choose_settings(struct declared_queue *declared) {
    if (!declared->hidden) {
        declared->operator_policy = operator_policy_choose(declared);
        declared->policy = policy_choose(declared->identity.vhost, queue_policy_subject(declared),
                                         declared->identity.name);
    }
    return queue_settings_of(declared);
}

void queue_start(struct declared_queue *declared) {
    struct queue_settings settings = choose_settings(declared);
    declared->queue =
        queue_new(declared->identity.vhost->topology->queues, &declared->identity, &settings);
}

void queue_apply_policy(struct declared_queue *declared) {
    struct queue_settings settings = choose_settings(declared);
    queue_configure(declared->queue, &settings);
}

void queue_remove(struct declared_queue *declared) {
    struct vhost *vhost = declared->identity.vhost;
    struct topology *topology = vhost->topology;
    bindings_remove_all(&declared->destination.bindings);
    name_index_remove(&vhost->queues, &declared->entry);
    topology->counts.queues -= !declared->hidden;
    topology->churn.deleted += !declared->hidden;
    vhost->queue_count -= !declared->hidden;
    if (declared->owner != NULL)
        LIST_REMOVE(declared, owner_link);
    if (declared->identity.stored)
        record_delete(topology, declared->identity.id);
    if (!topology->unloading)
        queue_delete(declared->queue);
    else if (declared->queue != NULL)
        queue_unload(declared->queue);
    bytes_free(declared->paused_groups);
    free(declared);
}

static void delete_declared(struct declared_queue *declared) {
    struct vhost *vhost = declared->identity.vhost;
    queue_remove(declared);
    exchanges_sweep(vhost);
}

struct declared_queue *queue_declaration(const struct queue *queue) {
    const struct queue_identity *identity = queue_identity(queue);
    return name_index_find(&identity->vhost->queues, identity->name);
}

static struct queue *create(struct vhost *vhost, const struct queue_spec *spec,
                            struct queue_owner *owner) {
    /* As in RabbitMQ the type joins the arguments, so an export does not depend on a default. */
    struct buffer arguments = {0};
    table_put_without(&arguments, spec->arguments, "x-queue-type");
    table_put_text(&arguments, "x-queue-type", queue_type_of(&vhost->spec, spec));
    struct queue_spec typed = *spec;
    typed.arguments = buffer_bytes(&arguments);
    struct declared_queue *declared =
        queue_add(vhost, commit_new_id(vhost->topology->committer), &typed);
    buffer_free(&arguments);

    if (spec->exclusive) {
        assert(owner != NULL);
        declared->owner = owner;
        LIST_INSERT_HEAD(&owner->queues, declared, owner_link);
    }
    record_queue(declared);
    queue_start(declared);
    return declared->queue;
}

static bool fail_locked(struct resource resource, struct amqp_error *error) {
    return amqp_fail(error, AMQP_RESOURCE_LOCKED,
                     "cannot obtain exclusive access to locked " RESOURCE_FORMAT
                     ". It could be originally declared on another connection or the exclusive "
                     "property value does not match that of the original declaration.",
                     RESOURCE_ARGS(resource));
}

static bool check_owner(const struct declared_queue *declared, const struct queue_owner *owner,
                        struct amqp_error *error) {
    return declared->owner == NULL || declared->owner == owner ||
           fail_locked(queue_resource(declared->identity.vhost, declared->identity.name), error);
}

static bool check_quorum(struct resource resource, const struct queue_spec *spec,
                         struct amqp_error *error) {
    if (spec->server_named)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "Cannot declare a server-named queue for type rabbit_quorum_queue");
    const char *property = spec->auto_delete ? "auto-delete"
                           : spec->exclusive ? "exclusive-owner"
                           : !spec->durable  ? "non-durable"
                                             : NULL;
    return property == NULL ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "invalid property '%s' for " RESOURCE_FORMAT,
                     property, RESOURCE_ARGS(resource));
}

/* What is refused whether or not the queue exists. */
static bool check_request(struct resource resource, const struct queue_spec *spec,
                          struct amqp_error *error) {
    bool may_be_reserved =
        spec->server_named && !bytes_start_with(spec->name, bytes_of(DIRECT_REPLY_TO));
    return name_check("queue", spec->name, error) &&
           (may_be_reserved || name_check_unreserved(resource, error)) &&
           arguments_check_size(resource, spec->arguments, error);
}

bool queue_spec_check(const struct vhost_spec *vhost, const struct queue_spec *spec,
                      struct amqp_error *error) {
    struct resource resource = {"queue", spec->name, vhost->name};
    bool quorum = bytes_are(queue_type_of(vhost, spec), "quorum");
    return check_request(resource, spec, error) &&
           argument_check_exchange_name(resource, spec->arguments, "x-dead-letter-exchange",
                                        error) &&
           queue_arguments_check(resource, spec->arguments, quorum, error) &&
           (!quorum || check_quorum(resource, spec, error));
}

static bool check_redeclare(const struct declared_queue *declared, const struct queue_spec *spec,
                            const struct queue_owner *owner, struct amqp_error *error) {
    const struct vhost *vhost = declared->identity.vhost;
    struct resource resource = queue_resource(vhost, spec->name);
    if (!check_request(resource, spec, error))
        return false;
    if (declared->owner != (spec->exclusive ? owner : NULL))
        return fail_locked(resource, error);
    return (spec->exclusive ||
            equivalent_flag(resource, "durable", spec->durable, declared->durable, error)) &&
           equivalent_flag(resource, "auto_delete", spec->auto_delete,
                           declared->identity.auto_delete, error) &&
           queue_arguments_equivalent(declared, spec->arguments, queue_type_of(&vhost->spec, spec),
                                      error);
}

struct queue *vhost_declare_queue(struct vhost *vhost, const struct queue_spec *spec,
                                  struct queue_owner *owner, struct amqp_error *error) {
    if (spec->exclusive && owner == NULL) {
        amqp_fail(error, AMQP_PRECONDITION_FAILED,
                  "only a connection can declare exclusive " RESOURCE_FORMAT,
                  RESOURCE_ARGS(queue_resource(vhost, spec->name)));
        return NULL;
    }
    struct declared_queue *declared = name_index_find(&vhost->queues, spec->name);
    if (declared != NULL) {
        if (!check_redeclare(declared, spec, owner, error))
            return NULL;
        queue_touch(declared->queue);
        vhost->topology->churn.declared++;
        return declared->queue;
    }
    if (!queue_spec_check(&vhost->spec, spec, error) ||
        !vhost_has_room(vhost, 1, spec->name, error) ||
        !topology_has_room(vhost->topology, (struct topology_counts){.queues = 1}, error) ||
        (spec->durable && !spec->exclusive &&
         !disk_admits_definition(vhost->topology->committer, error)))
        return NULL;
    vhost->topology->churn.declared++;
    vhost->topology->churn.created++;
    return create(vhost, spec, owner);
}

struct queue_churn topology_queue_churn(const struct topology *topology) {
    return topology->churn;
}

struct queue *vhost_declare_reply_queue(struct vhost *vhost, struct queue_owner *owner) {
    uint8_t space[NAME_SIZE_MAX];
    struct queue_spec spec = {
        .name = name_generate(DIRECT_REPLY_TO ".", space), .exclusive = true, .auto_delete = true};
    return create(vhost, &spec, owner);
}

struct queue *vhost_queue_named(struct vhost *vhost, struct amqp_bytes name) {
    struct declared_queue *declared = name_index_find(&vhost->queues, name);
    return declared != NULL ? declared->queue : NULL;
}

struct queue *vhost_find_queue(struct vhost *vhost, struct amqp_bytes name,
                               const struct queue_owner *owner, struct amqp_error *error) {
    struct declared_queue *declared = name_index_find(&vhost->queues, name);
    if (declared == NULL || declared->hidden) {
        fail_not_found(queue_resource(vhost, name), error);
        return NULL;
    }
    return check_owner(declared, owner, error) ? declared->queue : NULL;
}

bool vhost_delete_queue(struct vhost *vhost, struct amqp_bytes name, unsigned conditions,
                        const struct queue_owner *owner, uint64_t *ready_count,
                        struct amqp_error *error) {
    *ready_count = 0;
    struct declared_queue *declared = name_index_find(&vhost->queues, name);
    if (declared == NULL || declared->hidden)
        return true;
    if ((conditions & DELETE_IF_EXCLUSIVE) == 0 && !check_owner(declared, owner, error))
        return false;
    struct queue_counts counts = queue_counts(declared->queue);
    struct resource resource = queue_resource(vhost, name);
    if ((conditions & DELETE_IF_EMPTY) != 0 && counts.ready + counts.delayed + counts.parked > 0)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, RESOURCE_FORMAT " not empty",
                         RESOURCE_ARGS(resource));
    if ((conditions & DELETE_IF_UNUSED) != 0 && counts.consumers > 0)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, RESOURCE_FORMAT " in use",
                         RESOURCE_ARGS(resource));
    *ready_count = counts.ready;
    delete_declared(declared);
    return true;
}

void vhost_retire_queue(struct vhost *vhost, struct queue *queue) {
    /* A queue that is being deleted has left the index by the time it loses its consumers. */
    struct declared_queue *declared = name_index_find(&vhost->queues, queue_identity(queue)->name);
    if (declared != NULL)
        delete_declared(declared);
}

bool queue_owner_prepare_release(struct queue_owner *owner) {
    struct declared_queue *declared = LIST_FIRST(&owner->queues);
    for (int i = 0; declared != NULL && i < BULK_THRESHOLD; i++)
        declared = LIST_NEXT(declared, owner_link);
    for (struct declared_queue *next; declared != NULL; declared = next) {
        if (!commit_take_bulk_step(declared->identity.vhost->topology->committer))
            return false;
        next = LIST_NEXT(declared, owner_link);
        delete_declared(declared);
    }
    return true;
}

void queue_owner_release(struct queue_owner *owner) {
    for (struct declared_queue *declared = LIST_FIRST(&owner->queues), *next; declared != NULL;
         declared = next) {
        next = LIST_NEXT(declared, owner_link);
        delete_declared(declared);
    }
}

void queue_set_paused(struct queue *queue, bool paused) {
    struct declared_queue *declared = queue_declaration(queue);
    declared->paused = paused;
    record_queue(declared);
    queue_apply_policy(declared);
}

bool queue_set_group_paused(struct queue *queue, struct amqp_bytes key, bool paused,
                            struct amqp_error *error) {
    struct declared_queue *declared = queue_declaration(queue);
    struct buffer keys = {0};
    size_t others = 0;
    struct amqp_value other;
    for (struct cursor cursor = cursor_over(declared->paused_groups);
         array_next(&cursor, &other);) {
        if (!bytes_equal(other.bytes, key)) {
            put_value(&keys, other);
            others++;
        }
    }
    if (paused)
        put_value(&keys, (struct amqp_value){'S', key});
    bool fits = others + paused <= PAUSED_GROUPS_MAX;
    if (fits) {
        bytes_free(declared->paused_groups);
        declared->paused_groups = bytes_copy(buffer_bytes(&keys));
        record_queue(declared);
        queue_apply_policy(declared);
    }
    buffer_free(&keys);
    return fits || amqp_fail(error, AMQP_PRECONDITION_FAILED,
                             QUEUE_FORMAT " already has %d paused groups, which is the limit",
                             QUEUE_ARGS(&declared->identity), PAUSED_GROUPS_MAX);
}

struct queue_description queue_describe(const struct queue *queue) {
    const struct declared_queue *declared = queue_declaration(queue);
    return (struct queue_description){
        .spec = {.name = declared->identity.name,
                 .arguments = declared->arguments,
                 .durable = declared->durable,
                 .exclusive = declared->owner != NULL,
                 .auto_delete = declared->identity.auto_delete,
                 .server_named = name_is_reserved(declared->identity.name)},
        .type = queue_type_name(declared->quorum),
        .owner = declared->owner,
        .policy = declared->policy != NULL ? &declared->policy->spec : NULL,
        .operator_policy =
            declared->operator_policy != NULL ? &declared->operator_policy->spec : NULL,
        .paused = declared->paused,
        .hidden = declared->hidden,
    };
}

void vhost_each_queue(struct vhost *vhost, queue_visitor *visit, void *context) {
    struct declared_queue *declared;
    NAME_INDEX_FOREACH (declared, &vhost->queues)
        if (!declared->hidden)
            visit(context, declared->queue);
}
