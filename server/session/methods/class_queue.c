#include "server/session/methods/call.h"

/* The empty name stands for the queue that the channel declared last. */
static bool resolve_empty_name(struct call *call) {
    if (call->method.queue.size == 0)
        call->method.queue = name_bytes(&call->channel->last_queue);
    return call->method.queue.size > 0 ||
           amqp_fail(&call->error, AMQP_NOT_FOUND, "no previously declared queue");
}

struct queue *find_queue_to_read(struct call *call) {
    struct session *session = call->session;
    if (!resolve_empty_name(call) ||
        !call_may(call, ACCESS_READ, RESOURCE_QUEUE, call->method.queue))
        return NULL;
    return vhost_find_queue(session->vhost, call->method.queue, &session->owner, &call->error);
}

static struct queue *declare_queue(struct call *call) {
    const struct amqp_method *method = &call->method;
    struct session *session = call->session;
    uint8_t space[NAME_SIZE_MAX];
    struct queue_spec spec = {
        .name = name_without_line_breaks(method->queue, space),
        .arguments = method->arguments,
        .durable = method->durable,
        .exclusive = method->exclusive,
        .auto_delete = method->auto_delete,
    };
    if (method->passive) {
        struct queue *queue =
            vhost_find_queue(session->vhost, spec.name, &session->owner, &call->error);
        if (queue != NULL)
            queue_touch(queue);
        return queue;
    }
    spec.server_named = spec.name.size == 0;
    if (spec.server_named)
        spec.name = name_generate("amq.gen-", space);
    if (!access_check_declare(&session->access, RESOURCE_QUEUE, spec.name, spec.arguments,
                              &call->error))
        return NULL;
    return vhost_declare_queue(session->vhost, &spec, &session->owner, &call->error);
}

enum outcome handle_queue_declare(struct call *call) {
    if (bytes_are(call->method.queue, DIRECT_REPLY_TO) ||
        bytes_start_with(call->method.queue, bytes_of(DIRECT_REPLY_TO ".")))
        return declare_reply_queue(call);
    struct queue *queue = declare_queue(call);
    if (queue == NULL)
        return OUTCOME_FAILED;
    const struct queue_identity *identity = queue_identity(queue);
    struct queue_counts counts = queue_counts(queue);
    name_set(&call->channel->last_queue, identity->name);
    const struct amqp_method *answer = METHOD(AMQP_QUEUE_DECLARE_OK, .queue = identity->name,
                                              .message_count = wire_count(counts.ready),
                                              .consumer_count = wire_count(counts.consumers));
    bool promises_disk = identity->stored && !call->method.passive;
    return promises_disk ? reply_when_declared(call, answer) : reply(call, answer);
}

enum outcome handle_queue_binding(struct call *call) {
    struct amqp_method *method = &call->method;
    bool both_empty = method->queue.size == 0 && method->routing_key.size == 0;
    if (!resolve_empty_name(call))
        return OUTCOME_FAILED;
    if (both_empty)
        method->routing_key = method->queue;
    return change_binding(call, method->id == AMQP_QUEUE_BIND ? AMQP_QUEUE_BIND_OK
                                                              : AMQP_QUEUE_UNBIND_OK);
}

enum outcome handle_queue_purge(struct call *call) {
    struct queue *queue = find_queue_to_read(call);
    if (queue == NULL)
        return OUTCOME_FAILED;
    struct purged *purged = &call->channel->purged;
    if (!queue_purge_in_steps(queue, purged))
        return OUTCOME_LATER;
    const struct amqp_method *answer =
        METHOD(AMQP_QUEUE_PURGE_OK, .message_count = wire_count(purged->ready));
    *purged = (struct purged){0};
    if (call->method.no_wait || !queue_identity(queue)->stored)
        return reply(call, answer);
    session_send_when_synced(call->session, call->number, answer, broker_sync(call_broker(call)));
    return OUTCOME_DONE;
}

enum outcome handle_queue_delete(struct call *call) {
    if (!resolve_empty_name(call))
        return OUTCOME_FAILED;
    const struct amqp_method *method = &call->method;
    uint8_t space[NAME_SIZE_MAX];
    struct amqp_bytes name = name_without_line_breaks(method->queue, space);
    unsigned conditions =
        (method->if_unused ? DELETE_IF_UNUSED : 0u) | (method->if_empty ? DELETE_IF_EMPTY : 0u);
    uint64_t count = 0;
    if (!call_may(call, ACCESS_CONFIGURE, RESOURCE_QUEUE, name) ||
        !vhost_delete_queue(call->session->vhost, name, conditions, &call->session->owner, &count,
                            &call->error))
        return OUTCOME_FAILED;
    return reply_when_declared(call,
                               METHOD(AMQP_QUEUE_DELETE_OK, .message_count = wire_count(count)));
}
