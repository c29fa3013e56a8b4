/* The types of exchange, and the arguments that each takes. */
#include "base/memory.h"
#include "server/broker/topology/arguments.h"

#define DELAYED_TYPE "x-delayed-message"
#define DEDUPLICATING_TYPE "x-message-deduplication"

static const char *const routing_names[] = {
    [ROUTING_DIRECT] = "direct",   [ROUTING_FANOUT] = "fanout",          [ROUTING_TOPIC] = "topic",
    [ROUTING_HEADERS] = "headers", [ROUTING_HASH] = "x-consistent-hash",
};

const char *exchange_type_name(size_t index) {
    if (index < ARRAY_COUNT(routing_names))
        return routing_names[index];
    index -= ARRAY_COUNT(routing_names);
    return index == 0 ? DELAYED_TYPE : index == 1 ? DEDUPLICATING_TYPE : NULL;
}

bool exchange_type_check(struct amqp_bytes type, struct amqp_error *error) {
    for (size_t i = 0; exchange_type_name(i) != NULL; i++)
        if (bytes_are(type, exchange_type_name(i)))
            return true;
    return amqp_fail(error, AMQP_PRECONDITION_FAILED, "unknown exchange type '%.*s'",
                     BYTES_ARGS(type));
}

bool exchange_delays(const struct exchange_spec *spec) {
    return bytes_are(spec->type, DELAYED_TYPE);
}

bool exchange_deduplicates(const struct exchange_spec *spec) {
    return bytes_are(spec->type, DEDUPLICATING_TYPE);
}

bool exchange_routing_kind(const struct exchange_spec *spec, enum routing_kind *kind) {
    if (exchange_deduplicates(spec)) {
        *kind = ROUTING_FANOUT;
        return true;
    }
    struct amqp_bytes name =
        exchange_delays(spec) ? table_text(spec->arguments, "x-delayed-type") : spec->type;
    for (size_t i = 0; i < ARRAY_COUNT(routing_names); i++) {
        if (bytes_are(name, routing_names[i])) {
            *kind = (enum routing_kind)i;
            return true;
        }
    }
    return false;
}

static bool check_hashing(struct resource resource, struct amqp_bytes arguments,
                          struct amqp_error *error) {
    struct amqp_value header, property;
    bool has_header = table_find(arguments, "hash-header", &header);
    bool has_property = table_find(arguments, "hash-property", &property);
    if (has_header && has_property)
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "hash-header and hash-property are mutually exclusive");
    if (has_header && header.type != 'S')
        return fail_invalid_argument(resource, "hash-header", "\"expected a string\"", error);
    if (has_property && !word_is_among(property.bytes, "correlation_id message_id timestamp")) {
        struct value_text shown = value_show(property);
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "Unsupported property: %s", shown.text);
    }
    return true;
}

static bool check_cache(struct resource resource, struct amqp_bytes arguments,
                        struct amqp_error *error) {
    static const char number[] = "\"expected a whole number above 0\"";
    struct amqp_value value;
    if (positive_number(arguments, "x-cache-size") == 0)
        return fail_invalid_argument(resource, "x-cache-size", number, error);
    if (table_find(arguments, "x-cache-ttl", &value) &&
        positive_number(arguments, "x-cache-ttl") == 0)
        return fail_invalid_argument(resource, "x-cache-ttl", number, error);
    return !table_find(arguments, "x-cache-persistence", &value) ||
           word_is_among(table_text(arguments, "x-cache-persistence"), "memory disk") ||
           fail_invalid_argument(resource, "x-cache-persistence", "\"expected memory or disk\"",
                                 error);
}

bool exchange_arguments_check(struct resource resource, const struct exchange_spec *spec,
                              struct amqp_error *error) {
    enum routing_kind kind;
    if (!exchange_routing_kind(spec, &kind))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "Invalid argument, 'x-delayed-type' must be an existing exchange type");
    return arguments_check_size(resource, spec->arguments, error) &&
           argument_check_exchange_name(resource, spec->arguments, "alternate-exchange", error) &&
           (!exchange_deduplicates(spec) || check_cache(resource, spec->arguments, error)) &&
           (kind != ROUTING_HASH || check_hashing(resource, spec->arguments, error));
}

bool exchange_arguments_equivalent(const struct exchange *exchange, struct amqp_bytes received,
                                   struct amqp_error *error) {
    struct resource resource = exchange_resource(exchange->vhost, exchange->spec.name);
    struct amqp_bytes current = exchange->spec.arguments;
    return equivalent_argument(resource, "alternate-exchange", received, current, error) &&
           (!exchange_delays(&exchange->spec) ||
            equivalent_argument(resource, "x-delayed-type", received, current, error));
}
