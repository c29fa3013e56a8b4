#include "server/broker/queue/dedup_key.h"

#include "protocol/properties.h"
#include "protocol/table.h"

bool dedup_key_of(const struct message *message, struct key_hash *key) {
    return dedup_key_in(properties_headers(message->properties), key);
}

bool dedup_key_in(struct amqp_bytes headers, struct key_hash *key) {
    struct amqp_value value;
    struct amqp_bytes text;
    int64_t number;
    if (!table_find(headers, "x-deduplication-header", &value) || value.type == 'V')
        return false;
    if (value_to_text(value, &text)) {
        *key = key_hash_of(text);
        return true;
    }
    /* Clients choose an integer's width as they like. No value equals one of another kind. */
    uint8_t wide[sizeof number];
    if (value_to_integer(value, &number)) {
        set_number(wide, (uint64_t)number, sizeof wide);
        value = (struct amqp_value){'l', {wide, sizeof wide}};
    }
    *key = key_hash_of(value.bytes);
    key->high ^= (uint8_t)value.type;
    return true;
}
