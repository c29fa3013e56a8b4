/* What an operator policy may say, and how it bears on a queue's ordinary policy. */
#include "server/broker/topology/arguments.h"

static const char limiting_keys[] = "expires message-ttl max-length max-length-bytes "
                                    "max-in-memory-length max-in-memory-bytes delivery-limit";
static const char overruling_keys[] =
    "overflow queue-version target-group-size ha-mode ha-params ha-sync-mode";

bool operator_definition_check(struct amqp_bytes definition, struct amqp_error *error) {
    struct amqp_field key;
    for (struct cursor cursor = cursor_over(definition); table_next(&cursor, &key);)
        if (!word_is_among(key.name, limiting_keys) && !word_is_among(key.name, overruling_keys))
            return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                             "'%.*s' is not a recognised setting of an operator policy",
                             BYTES_ARGS(key.name));
    return true;
}

/* Of two limits the lower holds. A negative one, which means none, is the highest when unsigned. */
struct amqp_value operator_merge(struct amqp_field imposed, struct amqp_value own) {
    int64_t imposed_limit, own_limit;
    bool own_is_lower = word_is_among(imposed.name, limiting_keys) &&
                        value_to_integer(imposed.value, &imposed_limit) &&
                        value_to_integer(own, &own_limit) &&
                        (uint64_t)own_limit < (uint64_t)imposed_limit;
    return own_is_lower ? own : imposed.value;
}

void policies_merge(struct buffer *definition, const struct policy_spec *policy,
                    const struct policy_spec *operator_policy) {
    struct amqp_bytes none = {0}, own = policy != NULL ? policy->definition : none;
    struct amqp_bytes imposed = operator_policy != NULL ? operator_policy->definition : none;
    struct amqp_field key;
    struct amqp_value other;
    for (struct cursor cursor = cursor_over(own); table_next(&cursor, &key);)
        if (!table_find_bytes(imposed, key.name, &other))
            table_put_field(definition, key);
    for (struct cursor cursor = cursor_over(imposed); table_next(&cursor, &key);) {
        if (table_find_bytes(own, key.name, &other))
            key.value = operator_merge(key, other);
        table_put_field(definition, key);
    }
}
