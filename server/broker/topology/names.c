/* The rules for names, and the errors that only name something. */
#include <assert.h>
#include <stdlib.h>

#include "server/broker/topology/model.h"

struct amqp_bytes name_without_line_breaks(struct amqp_bytes name, uint8_t space[NAME_SIZE_MAX]) {
    if (name.size > NAME_SIZE_MAX)
        return name;
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] != '\r' && name.data[i] != '\n')
            space[size++] = name.data[i];
    return size == name.size ? name : (struct amqp_bytes){space, size};
}

struct amqp_bytes name_generate(const char *prefix, uint8_t space[NAME_SIZE_MAX]) {
    static const uint8_t digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    enum { RANDOM_SIZE = 22 };
    struct amqp_bytes start = bytes_of(prefix);
    assert(start.size + RANDOM_SIZE <= NAME_SIZE_MAX);
    memcpy(space, start.data, start.size);
    uint8_t *random = space + start.size;
    arc4random_buf(random, RANDOM_SIZE);
    for (size_t i = 0; i < RANDOM_SIZE; i++)
        random[i] = digits[random[i] % 64];
    return (struct amqp_bytes){space, start.size + RANDOM_SIZE};
}

bool name_check(const char *kind, struct amqp_bytes name, struct amqp_error *error) {
    if (name.size > 0 && name.size <= NAME_SIZE_MAX)
        return true;
    return amqp_fail(error, AMQP_PRECONDITION_FAILED, "%s name must have 1 to %d bytes, not %zu",
                     kind, NAME_SIZE_MAX, name.size);
}

bool name_is_reserved(struct amqp_bytes name) {
    return bytes_start_with(name, bytes_of("amq."));
}

bool name_check_unreserved(struct resource resource, struct amqp_error *error) {
    if (!name_is_reserved(resource.name))
        return true;
    return amqp_fail(error, AMQP_ACCESS_REFUSED, "%s name '%.*s' contains reserved prefix 'amq.*'",
                     resource.kind, BYTES_ARGS(resource.name));
}

bool fail_not_found(struct resource resource, struct amqp_error *error) {
    return amqp_fail(error, AMQP_NOT_FOUND, "no " RESOURCE_FORMAT, RESOURCE_ARGS(resource));
}

bool fail_default_exchange(struct amqp_error *error) {
    return amqp_fail(error, AMQP_ACCESS_REFUSED, "operation not permitted on the default exchange");
}

struct resource queue_resource(const struct vhost *vhost, struct amqp_bytes name) {
    return (struct resource){"queue", name, vhost->spec.name};
}

struct resource exchange_resource(const struct vhost *vhost, struct amqp_bytes name) {
    return (struct resource){"exchange", name, vhost->spec.name};
}

struct binding_spec binding_describe(const struct binding *binding) {
    const struct destination *end = binding->destination;
    return (struct binding_spec){
        .source = binding->source->spec.name,
        .destination = end->is_exchange ? as_exchange(end)->spec.name : as_queue(end)->name,
        .routing_key = binding->routing_key,
        .arguments = binding->arguments,
        .to_exchange = end->is_exchange,
    };
}
