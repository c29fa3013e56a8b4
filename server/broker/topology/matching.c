#include "server/broker/topology/matching.h"

#include <math.h>
#include <xxhash.h>

#include "protocol/properties.h"
#include "server/broker/topology/arguments.h"

bool headers_binding_check(struct amqp_bytes arguments, struct amqp_error *error) {
    struct amqp_value mode;
    if (!table_find(arguments, "x-match", &mode))
        return true;
    struct value_text shown = value_show(mode);
    if (mode.type != 'S')
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "Invalid x-match field type %s (value %s); expected longstr",
                         value_type_name(mode), shown.text);
    return word_is_among(mode.bytes, "all any all-with-x any-with-x") ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED,
                     "Invalid x-match field value <<\"%s\">>; expected all, any, all-with-x, or "
                     "any-with-x",
                     shown.text);
}

bool hash_binding_check(struct amqp_bytes routing_key, struct amqp_error *error) {
    int64_t weight;
    if (!text_to_integer(routing_key, &weight))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "The binding key must be an integer: <<%s%.*s%s>>",
                         routing_key.size > 0 ? "\"" : "", BYTES_ARGS(routing_key),
                         routing_key.size > 0 ? "\"" : "");
    return weight > 0 ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "The binding key must be greater than 0");
}

static uint64_t hash_bytes(struct amqp_bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

static uint64_t hash_number(uint64_t number, uint64_t seed) {
    uint8_t bytes[sizeof number];
    set_number(bytes, number, sizeof bytes);
    return hash_bytes((struct amqp_bytes){bytes, sizeof bytes}, seed);
}

void hash_binding_prepare(struct binding *binding) {
    struct binding_spec spec = binding_describe(binding);
    int64_t weight = 0;
    binding->weight = text_to_integer(spec.routing_key, &weight) ? (uint64_t)weight : 1;
    binding->seed = hash_bytes(spec.destination, spec.to_exchange);
}

static uint64_t hash_header(struct amqp_bytes headers, struct amqp_bytes name) {
    struct amqp_value value;
    int64_t number;
    if (!table_find_bytes(headers, name, &value))
        return 0;
    /* Clients give the same number different widths. */
    return value_to_integer(value, &number) ? hash_number((uint64_t)number, 0)
                                            : hash_bytes(value.bytes, 0);
}

static uint64_t hash_property(struct amqp_bytes encoded, struct amqp_bytes name) {
    struct amqp_properties properties;
    if (!properties_decode(encoded, &properties))
        return 0;
    if (bytes_are(name, "timestamp"))
        return hash_number(properties.timestamp, 0);
    return hash_bytes(
        bytes_are(name, "message_id") ? properties.message_id : properties.correlation_id, 0);
}

static uint64_t hash_message(struct amqp_bytes arguments, const struct route *route) {
    struct amqp_value name;
    if (table_find(arguments, "hash-header", &name))
        return hash_header(route->headers, name.bytes);
    if (table_find(arguments, "hash-property", &name))
        return hash_property(route->properties, name.bytes);
    return hash_bytes(route->routing_key, 0);
}

/* Weighted rendezvous hashing: each destination draws a lot from its name and the message's key,
 * and the highest wins. Nothing depends on the order of binding, so nothing needs storing, and a
 * destination that comes or goes moves only its own keys. A changed hash would move them all. */
struct binding *hash_choose(const struct exchange *exchange, const struct route *route) {
    uint64_t key = hash_message(exchange->spec.arguments, route);
    struct binding *binding, *best = NULL;
    double best_lot = 0;
    TAILQ_FOREACH (binding, &exchange->bindings, source_link) {
        double between_0_and_1 = ((double)(hash_number(key, binding->seed) >> 12) + 0.5) * 0x1p-52;
        /* -log(x) exceeds 1 - x, so nearly all lots are seen to lose without their logarithm. */
        if ((double)binding->weight < best_lot * (1 - between_0_and_1) * 0.999)
            continue;
        double lot = (double)binding->weight / -log(between_0_and_1);
        if (lot > best_lot) {
            best = binding;
            best_lot = lot;
        }
    }
    return best;
}
