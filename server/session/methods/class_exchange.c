#include "server/session/methods/call.h"

enum outcome handle_exchange_declare(struct call *call) {
    const struct amqp_method *method = &call->method;
    struct session *session = call->session;
    uint8_t space[NAME_SIZE_MAX];
    struct exchange_spec spec = {
        .name = name_without_line_breaks(method->exchange, space),
        .type = method->type,
        .arguments = method->arguments,
        .durable = method->durable,
        .auto_delete = method->auto_delete,
        .internal = method->internal,
    };
    if (method->passive) {
        if (vhost_find_exchange(session->vhost, spec.name, &call->error) == NULL)
            return OUTCOME_FAILED;
        return reply(call, METHOD(AMQP_EXCHANGE_DECLARE_OK));
    }
    if (!access_check_declare(&session->access, RESOURCE_EXCHANGE, spec.name, spec.arguments,
                              &call->error) ||
        !vhost_declare_exchange(session->vhost, &spec, &call->error))
        return OUTCOME_FAILED;
    return reply_when_declared(call, METHOD(AMQP_EXCHANGE_DECLARE_OK));
}

enum outcome handle_exchange_delete(struct call *call) {
    uint8_t space[NAME_SIZE_MAX];
    struct amqp_bytes name = name_without_line_breaks(call->method.exchange, space);
    if (!call_may(call, ACCESS_CONFIGURE, RESOURCE_EXCHANGE, name) ||
        !vhost_delete_exchange(call->session->vhost, name,
                               call->method.if_unused ? DELETE_IF_UNUSED : 0, &call->error))
        return OUTCOME_FAILED;
    return reply_when_declared(call, METHOD(AMQP_EXCHANGE_DELETE_OK));
}

/* An exclusive queue's bindings are its owner's. Removing one that is not there is no error. */
static bool may_unbind(struct call *call, const struct binding_spec *spec) {
    struct session *session = call->session;
    return spec->to_exchange || !vhost_has_binding(session->vhost, spec) ||
           vhost_find_queue(session->vhost, spec->destination, &session->owner, &call->error) !=
               NULL;
}

enum outcome change_binding(struct call *call, uint32_t reply_id) {
    const struct amqp_method *method = &call->method;
    struct session *session = call->session;
    uint8_t source_space[NAME_SIZE_MAX], destination_space[NAME_SIZE_MAX];
    struct binding_spec spec = {
        .source = name_without_line_breaks(method->exchange, source_space),
        .destination = name_without_line_breaks(method->destination, destination_space),
        .routing_key = method->routing_key,
        .arguments = method->arguments,
        .to_exchange = method_class(method->id) == method_class(AMQP_EXCHANGE_BIND),
    };
    if (!call_may(call, ACCESS_WRITE, spec.to_exchange ? RESOURCE_EXCHANGE : RESOURCE_QUEUE,
                  spec.destination) ||
        !call_may(call, ACCESS_READ, RESOURCE_EXCHANGE, spec.source) ||
        !access_check_topic_binding(&session->access, spec.source, spec.routing_key, &call->error))
        return OUTCOME_FAILED;
    bool changed =
        method->id == AMQP_EXCHANGE_BIND || method->id == AMQP_QUEUE_BIND
            ? vhost_bind(session->vhost, &spec, &session->owner, &call->error)
            : may_unbind(call, &spec) && vhost_unbind(session->vhost, &spec, &call->error);
    return changed ? reply_when_declared(call, METHOD(reply_id)) : OUTCOME_FAILED;
}

enum outcome handle_exchange_binding(struct call *call) {
    bool bind = call->method.id == AMQP_EXCHANGE_BIND;
    return change_binding(call, bind ? AMQP_EXCHANGE_BIND_OK : AMQP_EXCHANGE_UNBIND_OK);
}
